// The Node end of the protocol that ../driver/driver.go describes.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {{queue: string, redis: string[], bytes: number, concurrency: number, settings: Record<string, number>}} Options */
/** @typedef {{first: number, count: number, sessions: number, senders: number, merged: boolean}} Load */
/** @typedef {(id: string, bytes: number) => Promise<void> | undefined} Handler */
/**
 * @typedef {object} Peer
 * @property {(session: string, id: string, text: string) => Promise<unknown>} send
 * @property {() => Promise<number>} unfinished
 * @property {() => boolean} busy whether a worker is still occupied with an earlier message
 */

const pickupGapMs = 2;
/** @type {Options} */
const options = JSON.parse(process.argv[2]);
const text = "x".repeat(options.bytes);
const now = () => Number(process.hrtime.bigint());

/** @type {{message: number, bytes: number, at: number}[]} */
const runs = [];
/** @type {Promise<void> | undefined} */
let gate;
let openGate = () => {};
/** @type {(at: number) => void} */
let onStart = () => {};

/** @type {Handler} */
function handle(id, bytes) {
  if (gate) return gate.then(() => handle(id, bytes));
  const at = now();
  runs.push({ message: Number(id.slice(1)), bytes, at });
  onStart(at);
}

/** @type {Peer} */
const peer = await (await import(`./${options.queue}.js`)).open(options, handle);

/** @param {Load} load @param {number} i */
const sendOne = (load, i) => peer.send(`s${load.first + (load.merged ? 0 : i % load.sessions)}`, `m${load.first + i}`, text);

/** @param {Load} load @param {number} sender */
async function sendShare(load, sender) {
  for (let pass = 0; pass < load.count; pass += load.sessions) {
    for (let i = pass + sender; i < Math.min(pass + load.sessions, load.count); i += load.senders) {
      await sendOne(load, i);
    }
  }
}

/** @type {Record<string, (load: Load) => Promise<object | void> | object | void>} */
const operations = {
  async send(load) {
    await Promise.all(Array.from({ length: load.senders }, (_, sender) => sendShare(load, sender)));
  },
  async pickup(load) {
    const latencies = [];
    for (let i = 0; i < load.count; i++) {
      while (peer.busy()) await sleep(1);
      await sleep(pickupGapMs);
      const started = new Promise((resolve) => (onStart = resolve));
      const sent = now();
      await sendOne(load, i);
      latencies.push((await started) - sent);
    }
    return { latencies };
  },
  hold() {
    gate = new Promise((resolve) => (openGate = resolve));
  },
  release() {
    gate = undefined;
    openGate();
  },
  status() {
    const { user, system } = process.cpuUsage();
    return { ran: runs.length, cpu: (user + system) * 1000 };
  },
  unfinished: async () => ({ unfinished: await peer.unfinished() }),
  runs: () => ({ runs: runs.splice(0) }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { op, load } = JSON.parse(line);
  console.log(JSON.stringify((await operations[op](load)) ?? {}));
}
process.stdout.write("", () => process.exit(0));
