// Turns numbers, times and identifiers into short text.

export function span(ms) {
  const seconds = Math.max(ms, 0) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

export const between = (from, to) => span(Date.parse(to) - Date.parse(from));

export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: today ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
}

export const number = (n) => n.toLocaleString();
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** Laying out a megabyte of text for one table cell would stall the page. */
export const excerpt = (text = "", length = 300) => (text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text);
export const passage = (text) => excerpt(text, 20_000).trim();
