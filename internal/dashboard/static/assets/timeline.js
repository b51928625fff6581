// Draws each run against time: how long its messages waited, and where each steer entered.

import { h } from "./dom.js";
import { clock, count, excerpt, passage, span } from "./format.js";
import { badge, card, clipped, empty, tone } from "./parts.js";
import { textOf } from "./texts.js";

const MOST_ROWS = 50;

export function timelineCard(session, log, now) {
  const name = (id) => (textOf(session, id) ? clipped(textOf(session, id)) : h("code", {}, clipped(id)));
  const entries = [
    ...[...log.runs.values()].map((run) => ({ at: run.startedAt, view: runView(run, name, now) })),
    ...log.removed.map((message) => ({ at: message.at, view: removedView(message, name) })),
  ].sort((a, b) => b.at - a.at);
  const legend = [["waited", "waiting"], ["ran", "running"], ["entry", "steer entered"]]
    .map(([shape, text]) => h("span.legend", {}, h("i", { class: shape }), text));
  return card("timeline", "Timeline", legend,
    entries.length === 0 ? empty("No runs among the events that are kept.") : h("ol", {}, entries.map((entry) => entry.view)),
    log.hasGap && empty("Some events are no longer kept."));
}

function removedView({ id, at, state }, name) {
  return h("li.removed.inline", { key: `${id} ${at}` }, h("time", {}, clock(at)), badge(state), name(id), h("small", {}, "never ran"));
}

function runView(run, name, now) {
  const end = run.endedAt ?? Math.max(now, run.startedAt, ...run.inputs.slice(-1).map((input) => input.enteredAt));
  const start = run.inputs.reduce((first, input) => Math.min(first, input.queuedAt), run.startedAt);
  const percent = (at) => `${((100 * (at - start)) / Math.max(end - start, 1)).toFixed(2)}%`;
  const bar = (shape, from, to, title) => h(`i.${shape}`, { vars: { from: percent(from), to: percent(to) }, title });
  const row = (label, track, note, rowsBelow = 0) => h("div.row", { vars: { "rows-below": rowsBelow } }, h("div.inline", {}, label), h("div.track", {}, track), h("small", {}, note));

  const inputs = run.inputs.slice(0, MOST_ROWS);
  const steers = run.inputs.filter((input) => input.steer);
  const inputRow = (input, i) => row(
    [h("span.kind", { class: input.steer && "steer" }, input.steer ? "steer" : "prompt"), name(input.id)],
    [
      bar("waited", input.queuedAt, input.enteredAt),
      input.steer && bar("link", input.enteredAt, input.enteredAt),
    ],
    input.steer ? `entered at ${span(input.enteredAt - run.startedAt)}` : `waited ${span(input.enteredAt - input.queuedAt)}`,
    inputs.length - i);

  const facts = [
    run.lane && `lane ${run.lane}`,
    run.attempt > 1 && `attempt ${run.attempt}`,
    steers.length > 0 && count(steers.length, "steer"),
    run.inputs.length > MOST_ROWS && `the first ${MOST_ROWS} of ${count(run.inputs.length, "message")}`,
    run.reason !== run.state && excerpt(run.reason),
  ];
  return h("li.run", { key: run.id, class: tone(run.state) },
    h("div.inline", {}, h("time", {}, clock(run.startedAt)), badge(run.state), h("small", {}, facts.filter(Boolean).join(" · "))),
    h("div.waterfall", {},
      inputs.map(inputRow),
      row([h("span.kind", {}, "run"), h("code", {}, clipped(run.id))], [
        bar("ran", run.startedAt, end),
        run.marks.map((mark) => bar(`mark.${mark.kind}`, mark.at, mark.at, mark.text)),
        steers.slice(0, MOST_ROWS).map((steer) => bar("entry", steer.enteredAt, steer.enteredAt)),
      ], `ran ${span(end - run.startedAt)}`)),
    replyView(run, name));
}

function replyView(run, name) {
  const entered = Map.groupBy(run.inputs, (input) => input.segment);
  return run.segments.some((segment) => segment.text) && h("div.reply", {}, run.segments.map(({ text }, i) => [
    i > 0 && entered.get(i)?.slice(0, MOST_ROWS).map(({ id }) => h("div.entered.inline", {}, h("i.entry"), name(id))),
    text && h("p", { dir: "auto" }, passage(text)),
  ]));
}
