// Small pieces that several views use.

import { h } from "./dom.js";
import { excerpt } from "./format.js";
import { act, state } from "./state.js";

const TONES = {
  live: ["running", "working"],
  good: ["completed"],
  steer: ["steered"],
  warn: ["paused", "held", "no worker", "draining", "retry", "retrying", "stopping", "aborted", "long running"],
  bad: ["failed", "timed out", "dropped", "stalled", "stuck", "set aside"],
};

const label = (name) => name.replace("session.", "").replaceAll("_", " ");

export const tone = (name) => Object.keys(TONES).find((tone) => TONES[tone].includes(label(name))) ?? "plain";
export const badge = (name) => h("span.badge", { class: tone(name) }, label(name));

export const sessionURL = (key) => `#${new URLSearchParams({ session: key })}`;
export const sessionLink = (key) => h("a.clip", { href: sessionURL(key), title: key }, h("bdi", {}, key));

/** One line of someone's text, with more of it on hover. */
export const clipped = (text) => h("span.clip", { title: excerpt(text, 1000) }, h("bdi", {}, excerpt(text)));

export function card(id, title, tools, ...body) {
  return h("section.card", { id, key: id }, h("header", {}, h("h2", {}, title), h("div.tools", {}, tools)), body);
}

export const empty = (text) => h("p.empty", {}, text);

/** Columns map each heading to the function that fills its cell. A heading of "" holds a row's buttons. */
export function table(columns, items, keyOf) {
  const headings = Object.keys(columns);
  const row = (item) => h("tr", { key: keyOf(item) },
    headings.map((heading) => h("td", { class: !heading && "actions" }, columns[heading](item))));
  return h("div.scroll", {}, h("table", {},
    h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", {}, items.map(row))));
}

/** A button for an action on the fleet. One that cannot be undone first asks its question. */
export function button(text, action, { admin = false, question } = {}) {
  return h("button", {
    type: "button",
    key: text,
    name: text,
    ...(admin && adminOnly()),
    onclick: () => (!question || confirm(question)) && act(action),
  }, text);
}

export const adminOnly = () => (state.server.admin ? {} : { disabled: true, title: "This needs the admin token" });

export function onSubmit(handle) {
  return (event) => {
    event.preventDefault();
    handle(event.target);
  };
}
