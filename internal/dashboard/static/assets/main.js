// Puts the page together, and picks what to show from the URL's fragment.

import { hasToken, setToken } from "./api.js";
import { chatPanel } from "./chat.js";
import { draw, h } from "./dom.js";
import { overviewPage } from "./overview.js";
import { onSubmit } from "./parts.js";
import { sessionPage } from "./session.js";
import { refresh, start, state } from "./state.js";

function route() {
  const session = new URLSearchParams(location.hash.slice(1)).get("session");
  state.page?.close?.();
  state.page = session ? sessionPage(session) : overviewPage();
  document.title = session ? `${session} · laneq` : "laneq";
}

function view() {
  const { server, failure, notice, page } = state;
  const signedOut = failure?.status === 401;
  return [
    topBar(signedOut),
    signedOut && signIn(),
    failure && !signedOut && h("p.banner", { role: "alert" }, `${failure.message} Trying again.`),
    server && h("div.columns", { class: failure && "stale" }, h("main", {}, page.view()), chatPanel()),
    notice && h("p.toast", { key: "notice", role: "alert" }, notice),
  ];
}

function topBar(signedOut) {
  const { server, failure } = state;
  const signOut = () => {
    setToken("");
    location.reload();
  };
  return h("nav", {},
    h("a.brand", { href: "#" }, h("img", { src: "assets/logo.svg", alt: "" }), "laneq"),
    server && h("small", {}, `namespace ${server.namespace} · ${server.version}`),
    !signedOut && h("div.tools", {},
      h("span.pulse", { class: failure ? "bad" : "good" }, failure ? "Offline" : "Live"),
      server && h("button.narrow-only", { onclick: () => document.querySelector('#chat [name="text"]').focus() }, "Chat"),
      h("a", { href: "openapi.json" }, "API"),
      hasToken() && h("button", { onclick: signOut }, "Sign out")));
}

function signIn() {
  const submit = ({ token }) => {
    setToken(token.value.trim());
    refresh();
  };
  return h("form.card", { id: "sign-in", onsubmit: onSubmit(submit) },
    h("h1", {}, "Sign in"),
    h("p", {}, "Use a token from ", h("code", {}, "LANEQ_ADMIN_TOKEN"), ", or one from ", h("code", {}, "LANEQ_TOKEN"), " to watch and chat. It is kept in this tab only."),
    h("input", { name: "token", type: "password", required: true, autofocus: true, pattern: "\\s*[ -~]+\\s*", "aria-label": "Token" }),
    hasToken() && h("p.refused", { role: "alert" }, "The ingress refused that token."),
    h("button.primary", {}, "Sign in"));
}

addEventListener("hashchange", () => {
  route();
  scrollTo(0, 0);
  refresh();
});
route();
start(() => draw(document.getElementById("app"), view()));
