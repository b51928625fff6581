// What every page shares, and the loop that keeps it fresh.

import { get } from "./api.js";
import { sample } from "./plot.js";

const POLL_MS = 1000;
const NOTICE_MS = 6000;

export const state = {
  server: null, // null until the ingress has accepted the token
  lanes: [],
  workers: [],
  page: null, // {load(), view(), close?()}
  failure: null, // why the last refresh failed
  notice: "", // why the last action did
};

let paint, frame, noticeTimer;
let refreshing = Promise.resolve();

export function start(painter) {
  paint = painter;
  poll();
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

export function redraw() {
  frame ??= requestAnimationFrame(() => {
    frame = null;
    paint();
  });
}

/** Refreshes run one after another, so that an older answer never replaces a newer one. */
export function refresh() {
  return (refreshing = refreshing.then(load));
}

async function load() {
  try {
    state.server ??= await get("server");
    const [lanes, workers] = await Promise.all([get("lanes"), get("workers"), state.page.load()]);
    Object.assign(state, { lanes: lanes.items, workers: workers.items, failure: null });
    sample(state.lanes);
  } catch (failure) {
    state.failure = failure;
    if (failure.status === 401) state.server = null;
  }
  redraw();
}

/** Runs something that the user asked for, and shows its effect or its failure. */
export async function act(action) {
  clearTimeout(noticeTimer);
  state.notice = "";
  try {
    await action();
  } catch (failure) {
    state.notice = failure.message;
    noticeTimer = setTimeout(() => (state.notice = ""), NOTICE_MS);
  }
  await refresh();
}
