// Follows a session's server-sent events. It uses fetch because EventSource cannot send a token in a header.

import { open } from "./api.js";

const RECONNECT_MS = 1000;

/** Calls onEvent with each event after the cursor, across reconnections, until the returned function is called. */
export function follow(session, cursor, onEvent) {
  let connection = null;

  // A browser allows an origin six connections, so a hidden tab gives its own up.
  function reconnect() {
    connection?.abort();
    connection = new AbortController();
    if (!document.hidden) keepReading(connection.signal);
  }

  async function keepReading(signal) {
    while (!signal.aborted) {
      // The page's own polling reports what is wrong.
      await read(signal).catch(() => {});
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }

  async function read(signal) {
    const response = await open("GET", "sessions/-/events", { query: { session, cursor }, signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let partial = "";
    for (let chunk; !(chunk = await reader.read()).done && !signal.aborted; ) {
      const lines = chunk.value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop();
      for (const line of lines.filter((line) => line.startsWith("data:"))) {
        const event = JSON.parse(line.slice("data:".length));
        cursor = event.cursor;
        onEvent(event);
      }
    }
  }

  reconnect();
  document.addEventListener("visibilitychange", reconnect);
  return () => {
    document.removeEventListener("visibilitychange", reconnect);
    connection.abort();
  };
}
