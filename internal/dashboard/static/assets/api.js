// Calls the HTTP API. The token stays in this tab's storage and travels only in a header.

const TOKEN = "laneq.token";
const PATIENCE_MS = 10_000;

/** How much of each listed text to fetch: more than the page shows, so that it can tell which ones go on. */
const EXCERPT = 5000;

export class Problem extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN));
export const setToken = (token) => sessionStorage.setItem(TOKEN, token);

/** Makes a request and returns its successful response. Empty values are left out of the query. */
export async function open(method, path, { query = {}, body, signal } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  const headers = new Headers({ "Content-Type": "application/json" });
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const response = await fetch(`v1/${path}?${search}`, { method, headers, signal, body: JSON.stringify(body), cache: "no-store" })
    .catch(() => Promise.reject(new Problem(0, "The ingress does not answer.")));
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The ingress answered ${response.status}.` }));
  throw new Problem(response.status, problem.detail);
}

async function call(method, path, query, body) {
  const response = await open(method, path, { query, body, signal: AbortSignal.timeout(PATIENCE_MS) });
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => call("GET", path, query);
export const list = (path, query) => get(path, { ...query, excerpt: EXCERPT });
export const post = (path, body) => call("POST", path, {}, body);

// Names go in the query, in the place of "-", because a browser would resolve a name like ".." in a path.
export const getSession = (session) => call("GET", "sessions/-", { session, excerpt: EXCERPT });
export const deleteSession = (session) => call("DELETE", "sessions/-", { session });
export const send = (session, message) => call("POST", "sessions/-/messages", { session }, message);
export const abort = (session, request) => call("POST", "sessions/-/abort", { session }, request);
export const updateLane = (lane, update) => call("PATCH", "lanes/-", { lane }, update);
