// Folds a session's events into its runs and messages, keeping the latest of each.

const MOST_RUNS = 30;
const MOST_MESSAGES = 2000;
const MOST_MARKS = 200;

const isUnfinished = ({ state }) => ["waiting", "summarized", "running"].includes(state);

export class Log {
  /** By id: {id, position, queuedAt, state, steered} */
  messages = new Map();
  /**
   * By id: {id, lane, attempt, state, reason, startedAt, endedAt, inputs, segments, marks}.
   * An input is {id, steer, queuedAt, enteredAt, segment}.
   * A segment is {position, text}: the reply from one steer to the next. A mark is {at, kind, text}.
   */
  runs = new Map();
  /** Messages that never ran: {id, at, state} */
  removed = [];
  position = 0; // counts the events, to order what they made
  hasGap = false;

  add(event) {
    this.position++;
    const at = Date.parse(event.at);
    const messages = event.type === "delta" ? [] : event.message_ids.map((id) => this.#message(id));
    const become = (change) => messages.forEach((message) => Object.assign(message, change));
    switch (event.type) {
      case "queued":
        return become({ queuedAt: at, position: this.position, state: "waiting", steered: false });
      case "summarized":
        return become({ state: "summarized" });
      case "removed":
        this.removed = [...this.removed, ...messages.map(({ id }) => ({ id, at, state: event.state }))].slice(-MOST_RUNS);
        return become({ state: event.state });
      case "gap":
        return this.#forgetUnfinished();
    }
    if (event.run_id) this.#addToRun(this.#run(event, at), event, at, messages, become);
  }

  get busy() {
    return [...this.messages.values()].some(isUnfinished);
  }

  // Their ends may be among the events that were lost. What still goes on shows again with its next event.
  #forgetUnfinished() {
    this.hasGap = true;
    for (const run of this.runs.values()) if (!run.endedAt) this.runs.delete(run.id);
    for (const message of this.messages.values()) if (isUnfinished(message)) message.state = "unknown";
  }

  #addToRun(run, event, at, messages, become) {
    const enter = (segment) => {
      const known = new Set(run.inputs.map((input) => input.id));
      for (const { id, queuedAt = at } of messages) {
        if (!known.has(id)) run.inputs.push({ id, steer: event.type === "steered", queuedAt, enteredAt: at, segment });
      }
      this.#segment(run, segment);
    };
    const mark = (kind, text) => (run.marks = [...run.marks, { at, kind, text }].slice(-MOST_MARKS));
    switch (event.type) {
      case "started":
        Object.assign(run, { state: "running", lane: event.lane, attempt: event.attempt });
        enter(0);
        return become({ state: "running" });
      case "steered":
        enter(event.segment);
        return become({ state: "running", steered: true });
      case "delta":
        return (this.#segment(run, event.segment).text += event.text ?? "");
      case "tool":
        return mark("tool", `Tool ${event.text} ${event.reason ?? ""}`);
      case "diagnostic":
        return mark("trouble", event.text);
      case "retrying":
        Object.assign(run, { state: "retrying", segments: [] });
        for (const input of run.inputs) input.segment = 0; // the next attempt starts with them
        return mark("trouble", `Attempt ${event.attempt} ended: ${event.reason ?? "handed back"}`);
      case "finished":
        Object.assign(run, { state: event.state, reason: event.reason, endedAt: at });
        event.reply?.segments.forEach((text, i) => (this.#segment(run, i).text = text));
        // A steer that the run took and did not end is waiting again.
        for (const { id } of run.inputs) if (this.#message(id).state === "running") this.#message(id).state = "waiting";
        return become({ state: event.state });
    }
  }

  #message(id) {
    return remember(this.messages, id, MOST_MESSAGES, () => ({ id, position: this.position, state: "waiting" }));
  }

  #run({ run_id: id, attempt }, at) {
    return remember(this.runs, id, MOST_RUNS, () => ({ id, attempt, state: "running", startedAt: at, inputs: [], segments: [], marks: [] }));
  }

  #segment(run, index) {
    return (run.segments[index] ??= { position: this.position, text: "" });
  }
}

/** Returns a map's value for a key, making it if needed and forgetting the oldest beyond `most`. */
export function remember(map, key, most, make) {
  if (!map.has(key)) map.set(key, make());
  if (map.size > most) map.delete(map.keys().next().value);
  return map.get(key);
}
