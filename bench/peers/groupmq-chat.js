// The chat of ../driver/chat.go, built from GroupMQ and plain Redis commands.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "./connect.js";
import { countUnfinished, openQueue, startWorkers } from "./groupmq.js";

const sentence = 'Sure: the "slow" train leaves at 9:40, and it costs 12 €.\n';
const sentences = 3;
const pauseMs = 60;
const steerOneIn = 4;
const systemPrompt = "x".repeat(2000);
const reply = sentence.repeat(sentences);

/**
 * @param {import("./driver.js").Options} options
 * @param {import("./driver.js").Handler} handle
 * @returns {Promise<import("./driver.js").Peer>}
 */
export async function open(options, handle) {
  const gateway = connect(options);
  const agent = connect(options);
  const [inbox, outbox] = ["inbox", "outbox"].map((name) => openQueue(options, gateway, name));
  const [agentInbox, agentOutbox] = ["inbox", "outbox"].map((name) => openQueue(options, agent, name));
  /** @type {Map<string, {delivered: PromiseWithResolvers<object>, steerSent?: Promise<unknown>}>} */
  const turns = new Map();
  /** @type {Map<string, number>} what each session's next turn must load */
  const savedLengths = new Map();

  async function ask(session, id, text) {
    const route = { channel: "telegram", account: "bot", to: session };
    const data = { text, sender: "Ana", owner: `user:${session}`, route };
    const ids = [id];
    const added = inbox.add({ groupId: session, jobId: id, data });
    const turn = { delivered: Promise.withResolvers() };
    if (Number(id.slice(1)) % steerOneIn === 0) {
      ids.push(`${id}+`);
      turn.steerSent = added.then(() => steer(session, ids[1], data));
    }
    turns.set(session, turn);
    const [delivery] = await Promise.all([turn.delivered.promise, added, turn.steerSent]);
    assert.equal(delivery.ids.join(), ids.join());
    assert.equal(delivery.text, reply);
  }

  // A running job cannot be reached, so a steer goes into a list. It is also a job, in case no run takes it.
  async function steer(session, id, data) {
    await inbox.add({ groupId: session, jobId: id, data });
    await gateway.rpush(`steers:${session}`, JSON.stringify({ id, text: data.text }));
  }

  async function takeSteers(session) {
    const pop = () => agent.lpop(`steers:${session}`, 20);
    const steers = ((await pop()) ?? (await turns.get(session).steerSent?.then(pop)) ?? []).map((json) => JSON.parse(json));
    await Promise.all(steers.map(({ id }) => agentInbox.remove(id)));
    return steers;
  }

  async function answer({ id, groupId: session, data }) {
    handle(id, data.text.length);
    const saved = await agent.get(`conversation:${session}`);
    assert.equal(saved?.length, savedLengths.get(session));
    const log = (type, text) => agent.xadd(`events:${session}`, "MAXLEN", "~", 1000, "*", "run", id, type, text);
    const writes = [];
    for (let i = 0; i < sentences; i++) {
      if (i > 0) await sleep(pauseMs);
      writes.push(log("delta", sentence));
    }
    const steers = await takeSteers(session);
    const conversation = (saved ?? systemPrompt) + data.text + reply + steers.map(({ text }) => text).join("");
    savedLengths.set(session, conversation.length);
    await Promise.all([...writes, agent.set(`conversation:${session}`, conversation), log("finished", reply)]);
    const ids = [id, ...steers.map((steer) => steer.id)];
    await agentOutbox.add({ groupId: session, jobId: id, data: { ids, route: data.route, text: reply } });
  }

  // GroupMQ would retry a failed turn, which would hide the failure.
  const fail = (error) => {
    console.error(error);
    process.exit(1);
  };
  startWorkers(options, agentInbox, (job) => answer(job).catch(fail));
  startWorkers(options, outbox, async (job) => turns.get(job.groupId).delivered.resolve(job.data));
  return {
    send: ask,
    unfinished: async () => (await countUnfinished(inbox)) + (await countUnfinished(outbox)),
    busy: () => false,
  };
}
