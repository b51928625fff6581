// A chat panel for trying each mode. It talks to the fleet's real agent, as any gateway would.

import { abort, send } from "./api.js";
import { h } from "./dom.js";
import { follow } from "./events.js";
import { passage } from "./format.js";
import { Log } from "./log.js";
import { MODES, SCENE } from "./modes.js";
import { badge, button, onSubmit, sessionURL } from "./parts.js";
import { act, redraw } from "./state.js";
import { noteText, textOf } from "./texts.js";

let mode = "steer";
let chat = newChat("demo");
let sending = Promise.resolve();

function newChat(session) {
  return { session, log: new Log(), answers: [], stopFollowing: null, playing: false };
}

function switchSession(input) {
  chat.stopFollowing?.();
  input.value = input.value.trim() || chat.session;
  chat = newChat(input.value);
  redraw();
}

/** Sends one message after another, so that they arrive in the order typed. */
function say(text) {
  const [to, queue] = [chat, { mode }];
  const sent = sending.then(() => send(to.session, { text, queue })).then((receipt) => {
    if (receipt.command) return to.answers.push({ position: to.log.position, text, reply: receipt.reply });
    noteText(to.session, receipt.id, text);
    if (to !== chat) return;
    to.stopFollowing ??= follow(to.session, receipt.cursor, (event) => {
      to.log.add(event);
      redraw();
    });
  });
  sending = sent.catch(() => {});
  return sent;
}

function submit({ text: input }) {
  const text = input.value;
  if (!text.trim()) return;
  input.value = "";
  act(() => say(text).catch((failure) => {
    input.value ||= text;
    throw failure;
  }));
}

async function play() {
  const scene = Object.assign(chat, { playing: true });
  redraw();
  try {
    for (const [pause, text] of SCENE) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      if (scene !== chat || !scene.playing) return;
      await say(text);
    }
  } finally {
    scene.playing = false;
  }
}

function stop() {
  chat.playing = false;
  return abort(chat.session, {});
}

export function chatPanel() {
  const lines = transcript();
  return h("aside.card", { id: "chat" },
    h("header", {},
      h("h2", {}, "Try it"),
      h("div.tools", {},
        h("input", { name: "session", value: chat.session, "aria-label": "Session", title: "Session", onchange: (e) => switchSession(e.target) }),
        h("a", { href: sessionURL(chat.session) }, "Timeline"))),
    modePicker(),
    h("div.transcript", { role: "log" }, lines.length > 0
      ? h("ol", {}, lines)
      : h("p.empty", {}, "Send a long message, then another while the agent is still answering. Or press “Show me”.")),
    h("form", { onsubmit: onSubmit(submit), onkeydown: (e) => e.key === "Escape" && !e.isComposing && act(stop) },
      h("input", { name: "text", placeholder: "Message", "aria-label": "Message", autocomplete: "off", dir: "auto" }),
      h("button.primary", {}, "Send"),
      chat.log.busy || chat.playing ? button("Stop", stop) : button("Show me", play)));
}

function modePicker() {
  const choose = (name) => () => {
    mode = name;
    redraw();
  };
  return h("fieldset", {},
    h("legend", {}, "A message sent while the agent is busy"),
    h("div.modes", {}, Object.keys(MODES).map((name) =>
      h("label", {}, h("input", { type: "radio", name: "mode", value: name, checked: name === mode, onchange: choose(name) }), name))),
    h("p", {}, MODES[mode]));
}

function transcript() {
  const { session, log, answers } = chat;
  const line = (position, who, text, ...states) => ({
    position,
    view: h(`li.${who}`, { key: `${who} ${position}` },
      h("p", { dir: "auto" }, passage(text)),
      h("div.inline", {}, states.map((state) => state && badge(state)))),
  });
  const asked = [...log.messages.values()].map(({ id, position, state, steered }) =>
    line(position, "user", textOf(session, id) ?? `Message ${id}`, steered && "steered", !["running", "completed"].includes(state) && state));
  const replied = [...log.runs.values()].flatMap((run) =>
    run.segments.filter(({ text }) => text).map(({ position, text }) => line(position, "agent", text)));
  const answered = answers.flatMap(({ position, text, reply }) => [line(position, "user", text), line(position, "queue", reply)]);
  return [...asked, ...replied, ...answered].sort((a, b) => a.position - b.position).map(({ view }) => view);
}
