import { Queue, Worker } from "bullmq";
import { connect } from "./connect.js";

/**
 * Settings: loops (workers that share the concurrency), pipeline (ioredis's automatic
 * pipelining), events (the length of the event stream) and keep.
 * @param {import("./driver.js").Options} options
 * @param {import("./driver.js").Handler} handle
 * @returns {Promise<import("./driver.js").Peer>}
 */
export async function open(options, handle) {
  const { concurrency, settings } = options;
  const queue = new Queue("bench", { connection: connect(options), streams: { events: { maxLen: settings.events } } });
  await queue.waitUntilReady();
  const loops = Math.min(settings.loops, concurrency);
  for (let i = 0; i < loops; i++) {
    const worker = new Worker("bench", async (job) => handle(job.id, job.data.length), {
      connection: connect(options),
      concurrency: concurrency / loops,
    });
    await worker.waitUntilReady();
  }
  const removeOnComplete = settings.keep !== 1;
  return {
    send: (session, jobId, text) => queue.add(session, text, { jobId, removeOnComplete }),
    unfinished: () => queue.getJobCountByTypes("waiting", "active", "delayed", "failed"),
    busy: () => false,
  };
}
