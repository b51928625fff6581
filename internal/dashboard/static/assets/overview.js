// The page that shows the whole fleet.

import { get } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { lanesCard } from "./lanes.js";
import { deadCard, outboxCard, sessionsCard, tasksCard, workersCard } from "./lists.js";
import { Pager } from "./pager.js";
import { state } from "./state.js";

export function overviewPage() {
  const sessions = new Pager("sessions", (a, b) => (a.phase === "idle") - (b.phase === "idle") || a.session.localeCompare(b.session));
  const [tasks, dead, outbox] = ["tasks", "dead", "outbox"].map((path) => new Pager(path));
  let totals = {};
  return {
    async load() {
      [totals] = await Promise.all([get("totals"), sessions.load(), tasks.load(), dead.load(), outbox.load()]);
    },
    view: () => [figures(totals), lanesCard(), sessionsCard(sessions), workersCard(), tasksCard(tasks), deadCard(dead), outboxCard(outbox)],
  };
}

function figures({ completed = 0, steered = 0, failed = 0 }) {
  const inLanes = (field) => state.lanes.reduce((sum, lane) => sum + lane[field], 0);
  const figure = (name, value, tone) => h("div", { class: value > 0 && tone }, h("dt", {}, name), h("dd", {}, number(value)));
  return h("dl.figures", {},
    figure("Slots in use", inLanes("active"), "live"),
    figure("Ready turns", inLanes("ready")),
    figure("Unfinished", inLanes("depth")),
    figure("Completed", completed),
    figure("Steered", steered, "steer"),
    figure("Failed", failed, "bad"));
}
