// A laneq agent for Node.js 26, with no dependencies: node agent.mts [PORT]
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

type Input = { ids: string[]; text: string };
type Turn = { protocol: number; run_id: string; inputs: Input[]; callback_url: string; token: string };
type Entry = { role: "user" | "assistant"; text: string; run?: string };

// Stands in for your model: streams an answer to the conversation.
async function* model(history: Entry[], signal: AbortSignal): AsyncGenerator<string> {
  const heard = history.filter((entry) => entry.role === "user").map((entry) => entry.text);
  for (const word of `So far you said: ${heard.join(", ")}`.split(" ")) {
    await sleep(100, undefined, { signal });
    yield `${word} `;
  }
}

async function converse(turn: Turn, emit: (event: object) => number, signal: AbortSignal): Promise<void> {
  async function call<T>(path: string, body: object): Promise<T> {
    const headers = { Authorization: `Bearer ${turn.token}` };
    const response = await fetch(`${turn.callback_url}/${path}`, { method: "POST", headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    return (await response.json()) as T;
  }

  const saved = await call<{ data: Entry[] | null; ids: string[] }>("store/load", { name: "history" });
  const history = saved.data ?? [];
  // An earlier attempt may have answered some inputs. Its text is void, so say it again.
  let inputs = turn.inputs.filter((input) => !input.ids.every((id) => saved.ids.includes(id)));
  let sent = 0;
  for (const { text } of history.filter(({ run }) => run === turn.run_id)) sent = emit({ type: "delta", text });
  do {
    if (inputs.length > 0) {
      // One entry for all of them, since some models demand that the roles alternate.
      history.push({ role: "user", text: inputs.map(({ text }) => text).join("\n\n") });
      let answer = "";
      for await (const text of model(history, signal)) {
        answer += text;
        sent = emit({ type: "delta", text });
      }
      history.push({ role: "assistant", text: answer, run: turn.run_id });
      await call("store/save", { name: "history", data: history.slice(-100), ids: inputs.flatMap(({ ids }) => ids) });
    }
    ({ inputs } = await call<{ inputs: Input[] }>("steering/take", { after_events: sent }));
  } while (inputs.length > 0);
  emit({ type: "done" });
}

const server = createServer(async (request, response) => {
  const turn = (await json(request).catch(() => null)) as Turn | null;
  if (turn?.protocol !== 1) return void response.writeHead(400).end("This agent speaks protocol 1");
  const stop = new AbortController();
  response.on("close", () => stop.abort()); // An abort closes the request.
  response.writeHead(200, { "Content-Type": "application/x-ndjson" });
  let events = 0;
  const emit = (event: object): number => {
    response.write(`${JSON.stringify(event)}\n`);
    return ++events;
  };
  await converse(turn, emit, stop.signal).catch((error: unknown) => emit({ type: "retry", reason: String(error) }));
  response.end();
});

// Take no more turns. The process ends once those that are open have.
process.once("SIGTERM", () => server.close());

server.listen(Number(process.argv[2] ?? 9000), "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
