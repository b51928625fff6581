// The lanes: their slots, what waits for one, and the controls.

import { updateLane } from "./api.js";
import { h } from "./dom.js";
import { count, number, span } from "./format.js";
import { adminOnly, badge, button, card, clipped, onSubmit, table } from "./parts.js";
import { waitPlot } from "./plot.js";
import { act, state } from "./state.js";
import { workersOf } from "./why.js";

const MOST_SLOTS_DRAWN = 12;

export function lanesCard() {
  const mainFirst = state.lanes.toSorted((a, b) => (b.lane === "main") - (a.lane === "main"));
  return card("lanes", "Lanes", null, table({
    "Lane": name,
    "Slots in use": slots,
    "Ready": (lane) => number(lane.ready),
    "Oldest wait, last minute": (lane) => h("div.wait", {}, waitPlot(lane.lane), h("span", {}, lane.ready ? span(lane.oldest_wait_ms) : "–")),
    "Limit": limit,
    "": controls,
  }, mainFirst, (lane) => lane.lane));
}

function name({ lane, paused, held_for_ms, ready, rate }) {
  return h("div.inline", {},
    h("strong", {}, clipped(lane)),
    paused && badge("paused"),
    held_for_ms > 0 && badge("held"),
    ready > 0 && workersOf(lane, state.workers).length === 0 && badge("no worker"),
    rate && h("small", {}, `${count(rate.starts, "start")} per ${span(rate.per_ms)}`));
}

function slots({ active, limit }) {
  const drawn = Math.min(limit, MOST_SLOTS_DRAWN);
  const filled = Math.ceil((drawn * active) / limit);
  return h("div.inline", {},
    h("span.slots", { "aria-hidden": "true" }, Array.from({ length: drawn }, (_, i) => h("i", { class: i < filled && "used" }))),
    h("span", {}, `${number(active)} of ${number(limit)}`));
}

function limit({ lane, limit }) {
  const change = (form) => act(async () => {
    await updateLane(lane, { limit: form.limit.valueAsNumber });
    form.reset();
  });
  return h("form.inline", { onsubmit: onSubmit(change) },
    h("input", { name: "limit", type: "number", min: 1, required: true, value: limit, "aria-label": `Limit of ${lane}`, ...adminOnly() }),
    h("button.on-focus", adminOnly(), "Set"));
}

function controls({ lane, paused, limit, configured_limit }) {
  const change = (text, update) => button(text, () => updateLane(lane, update), { admin: true });
  return [
    limit !== configured_limit && change(`Reset to ${configured_limit}`, { reset: true }),
    change(paused ? "Resume" : "Pause", { paused: !paused }),
  ];
}
