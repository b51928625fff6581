// The page of one session.

import { deleteSession, getSession } from "./api.js";
import { h } from "./dom.js";
import { follow } from "./events.js";
import { between, number, span } from "./format.js";
import { abortButton, workerName } from "./lists.js";
import { Log } from "./log.js";
import { badge, button, card, clipped, empty } from "./parts.js";
import { redraw, state } from "./state.js";
import { noteText } from "./texts.js";
import { timelineCard } from "./timeline.js";
import { whyMessageWaits, whySessionWaits } from "./why.js";

export function sessionPage(key) {
  const log = new Log();
  let session, skew;
  return {
    async load() {
      session = await getSession(key);
      skew = Date.parse(session.now) - Date.now(); // events carry Redis's clock, not this machine's
      for (const { id, input } of session.waiting) noteText(key, id, input.text);
    },
    view: () => session && [heading(session), summary(session), waitingCard(session, log), timelineCard(key, log, Date.now() + skew)],
    close: follow(key, "", (event) => {
      log.add(event);
      redraw();
    }),
  };
}

function heading({ session: key, phase, active_run: run }) {
  const erase = async () => {
    await deleteSession(key);
    location.hash = "";
  };
  return h("header.heading", {},
    h("div.inline", {},
      h("a", { href: "#" }, "Fleet"), h("span.slash", {}, "/"), h("h1", {}, clipped(key)),
      badge(run?.stopping ? "stopping" : phase), run?.diagnostic && badge(run.diagnostic)),
    h("div.tools", {},
      phase !== "idle" && abortButton("Abort", key),
      button("Delete", erase, { admin: true, question: "Erase this session's messages, events and conversation?" })));
}

function summary(session) {
  const { settings, active_run: run, now } = session;
  const betweenAttempts = run && whySessionWaits(session, state);
  const facts = {
    "Mode": settings.mode,
    "Debounce": span(settings.debounce_ms),
    "Cap": `${number(settings.cap)}, drop ${settings.drop}`,
    "Tenant": session.tenant,
    "Worker": run?.active && workerName(run.worker),
    "Last progress": run?.active && run.progress && `${between(run.progress, now)} ago${run.activity ? `, in ${run.activity}` : ""}`,
    "Next attempt": betweenAttempts && `${betweenAttempts.cause}. ${betweenAttempts.detail}`,
  };
  return h("dl.facts", {}, Object.entries(facts).map(([name, value]) => value && h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));
}

function waitingCard(session, log) {
  const unlisted = session.waiting_count - session.waiting.length;
  const item = ({ id, mode, accepted, input }, index) => {
    const { cause, detail } = whyMessageWaits(session, index, log.messages.get(id)?.steered, state);
    return h("li", { key: id },
      h("div.inline", {}, input.sender && h("strong", {}, clipped(input.sender)), clipped(input.text ?? "(data only)"), badge(mode),
        h("small", {}, `sent ${between(accepted, session.now)} ago`)),
      h("p.why", {}, h("strong", {}, `${cause}. `), detail),
      abortButton("Cancel", session.session, id));
  };
  return card("waiting", "Why is it waiting?", null,
    session.waiting.length === 0 ? empty("Nothing is waiting.") : h("ol", {}, session.waiting.map(item)),
    unlisted > 0 && empty(`And ${number(unlisted)} more behind these.`));
}
