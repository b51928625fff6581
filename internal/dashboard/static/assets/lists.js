// The overview's lists: sessions, workers, background tasks, dead letters and the outbox.

import { abort, post } from "./api.js";
import { h } from "./dom.js";
import { between, clock, number } from "./format.js";
import { badge, button, card, clipped, empty, sessionLink, table } from "./parts.js";
import { state } from "./state.js";

const messageKey = ({ session, id }) => JSON.stringify([session, id]);

function list(pager, none, columns, keyOf) {
  const rows = pager.items.length > 0 ? table(columns, pager.items, keyOf) : empty(pager.paged ? "None on this page." : none);
  return [rows, pager.controls()];
}

export const abortButton = (text, session, id) => button(text, () => abort(session, { id, admin: state.server.admin }));
export const workerName = (id) => state.workers.find((worker) => worker.id === id)?.name ?? id;

export function sessionsCard(pager) {
  const { prefix, busy } = pager.filters;
  const tools = [
    h("label.inline", {}, h("input", { type: "checkbox", checked: busy, onchange: (e) => pager.filter({ busy: e.target.checked }) }), "Busy only"),
    h("input", { type: "search", placeholder: "Key starts with…", "aria-label": "Key starts with", oninput: (e) => pager.filter({ prefix: e.target.value }) }),
  ];
  return card("sessions", "Sessions", tools, list(pager, prefix || busy ? "No session matches." : "No sessions yet. Send a message from the chat panel.", {
    "Session": (s) => sessionLink(s.session),
    "State": (s) => h("div.inline", {}, badge(s.phase), s.active_run?.diagnostic && badge(s.active_run.diagnostic)),
    "For": (s) => s.since && between(s.since, s.now),
    "Lane": (s) => clipped(s.lane),
    "Waiting": (s) => number(s.waiting_count),
    "Worker": (s) => clipped(workerName(s.active_run?.worker)),
    "": (s) => s.phase !== "idle" && abortButton("Abort", s.session),
  }, (s) => s.session));
}

export function workersCard() {
  return card("workers", "Workers", null, state.workers.length === 0 ? empty("No worker is running, so messages will wait.") : table({
    "Worker": (w) => clipped(w.name),
    "State": (w) => badge(w.draining ? "draining" : "working"),
    "Runs": (w) => number(w.active),
    "Most per lane": (w) => number(w.concurrency),
    "Lanes": (w) => clipped(w.lanes?.join(", ") ?? "all"),
    "Started": (w) => w.started && clock(w.started),
  }, state.workers, (w) => w.id));
}

export function tasksCard(pager) {
  return card("tasks", "Background tasks", null, list(pager, "No child runs, and no work on the cron, nested or subagent lanes.", {
    "Session": (t) => sessionLink(t.session),
    "State": (t) => badge(t.state),
    "Lane": (t) => clipped(t.lane),
    "Parent": (t) => t.parent_session && sessionLink(t.parent_session),
    "Accepted": (t) => t.accepted && clock(t.accepted),
    "": (t) => !t.finished && abortButton("Abort", t.session, t.id),
  }, messageKey));
}

function resendOrPurge(path, selection, what) {
  return [
    button("Resend", () => post(`${path}/resend`, selection), { admin: true }),
    button("Purge", () => post(`${path}/purge`, selection), { admin: true, question: `Discard this ${what} for good?` }),
  ];
}

export function deadCard(pager) {
  const resendAll = button("Resend all", () => post("dead/resend", { all: true }), { admin: true, question: "Run every dead letter again?" });
  return card("dead", "Dead letters", pager.items.length > 1 && resendAll, list(pager, "No failed messages.", {
    "Session": (d) => sessionLink(d.session),
    "Message": (d) => clipped(d.input.text),
    "Reason": (d) => clipped(d.reason),
    "Failed": (d) => clock(d.failed),
    "": ({ session, id }) => resendOrPurge("dead", { session, id }, "message"),
  }, messageKey));
}

export function outboxCard(pager) {
  return card("outbox", "Outbox", null, list(pager, "Nothing undelivered.", {
    "Session": (d) => sessionLink(d.session),
    "Destination": (d) => clipped(d.destination),
    "State": (d) => badge(d.set_aside ? "set aside" : "pending"),
    "Attempts": (d) => number(d.attempt),
    "Last error": (d) => clipped(d.last_error),
    "": ({ delivery_id, set_aside }) => set_aside && resendOrPurge("outbox", { delivery_id }, "delivery"),
  }, (d) => d.delivery_id));
}
