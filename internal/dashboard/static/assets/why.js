// Answers "why is this message still waiting?". Each answer is {cause, detail}.

import { between, count, span } from "./format.js";

const STEERING = ["steer", "queue", "steer-backlog"];
const ROUTE = ["channel", "account", "to", "thread"];

/** Why the session's next turn has not started, or null if it is idle or running. */
export function whySessionWaits(session, { lanes, workers }) {
  const left = () => between(session.now, session.due);
  switch (session.phase) {
    case "debounce":
      return { cause: "Debounce", detail: `It starts in ${left()}, unless another message restarts the quiet window.` };
    case "retry":
      return { cause: "Retry", detail: `The run's next attempt is due in ${left()}.` };
    case "ready":
      return whyLaneWaits(lanes.find((lane) => lane.lane === session.lane) ?? { lane: session.lane }, workers);
    default:
      return null;
  }
}

/** The workers that take new turns of a lane. */
export const workersOf = (lane, workers) => workers.filter((worker) => !worker.draining && (worker.lanes?.includes(lane) ?? true));

function whyLaneWaits({ lane, paused, held_for_ms, active, limit, ready, rate }, workers) {
  const serving = workersOf(lane, workers);
  if (paused) return { cause: "Paused", detail: `Lane ${lane} starts nothing until it is resumed.` };
  if (serving.length === 0) return { cause: "No worker", detail: `No live worker serves lane ${lane}.` };
  if (held_for_ms > 0) return { cause: "Held", detail: `A provider asked lane ${lane} to wait another ${span(held_for_ms)}.` };
  if (active >= limit) return { cause: "No slot", detail: `Lane ${lane} has ${active} of ${count(limit, "slot")} in use and ${count(ready, "turn")} ready.` };
  if (active >= serving.reduce((sum, worker) => sum + worker.concurrency, 0)) {
    return { cause: "No worker", detail: `Every worker that serves lane ${lane} is at its concurrency.` };
  }
  if (rate) return { cause: "Rate", detail: `Lane ${lane} starts at most ${count(rate.starts, "run")} per ${span(rate.per_ms)}.` };
  return { cause: "Starting", detail: "A slot and a worker are free." };
}

/** Why session.waiting[index] waits. `steered` says that a run has already taken it. */
export function whyMessageWaits(session, index, steered, fleet) {
  const run = session.active_run;
  if (!run) {
    const head = whySessionWaits(session, fleet) ?? { cause: "Stuck", detail: "Nothing is scheduled; the watchdog repairs this." };
    return index === 0 ? head : { cause: head.cause, detail: `It is behind ${count(index, "message")} that ${index === 1 ? "waits" : "wait"} for the same reason.` };
  }
  const behind = (detail) => ({ cause: "Behind a run", detail });
  const message = session.waiting[index];
  if (!run.active) return behind("The run is between attempts.");
  if (run.stopping) return behind("The run has been told to stop and has not yet ended.");
  if (message.summarized) return behind("It was folded into a summary, which runs afterwards.");
  if (steered) return behind("It was steered, and also gets a turn of its own afterwards.");
  if (!STEERING.includes(message.mode)) return behind(`In ${message.mode} mode it waits for the run to end.`);
  if (!run.accepts_steering) return behind("The run accepts no steering now.");
  const holdsBack = (earlier) => !STEERING.includes(earlier.mode) && ROUTE.every((field) => earlier.input[field] === message.input[field]);
  if (session.waiting.slice(0, index).some(holdsBack)) return behind("Only /steer overtakes the earlier message of its route.");
  return behind("It enters at the run's next boundary if it shares the run's route, lane, scope and destination.");
}
