// Plots each lane's oldest wait, from what this page has seen since it was opened.

import { h } from "./dom.js";
import { span } from "./format.js";

const WINDOW_MS = 60_000;
const [WIDTH, HEIGHT] = [240, 36];
const samples = new Map(); // by lane: [{at, wait}]

export function sample(lanes) {
  const at = performance.now();
  for (const { lane, oldest_wait_ms: wait } of lanes) {
    const recent = samples.get(lane)?.filter((s) => at - s.at <= WINDOW_MS) ?? [];
    samples.set(lane, [...recent, { at, wait }]);
  }
}

export function waitPlot(lane) {
  const seen = samples.get(lane) ?? [];
  const peak = Math.max(0, ...seen.map((s) => s.wait));
  const x = (s) => (WIDTH * (1 - (seen.at(-1).at - s.at) / WINDOW_MS)).toFixed(1);
  const y = (s) => (HEIGHT - 1 - ((HEIGHT - 3) * s.wait) / Math.max(peak, 1000)).toFixed(1);
  const line = seen.map((s) => `${x(s)},${y(s)}`).join(" ");
  const caption = `Longest wait in the last minute: ${span(peak)}`;
  return h("svg.plot", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img" },
    h("title", {}, caption),
    peak > 0 && [h("polygon", { points: `${x(seen[0])},${HEIGHT} ${line} ${WIDTH},${HEIGHT}` }), h("polyline", { points: line })]);
}
