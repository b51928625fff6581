import { Queue, Worker } from "groupmq";
import { connect } from "./connect.js";

/**
 * @param {import("./driver.js").Options} options
 * @param {import("./driver.js").Handler} handle
 * @returns {Promise<import("./driver.js").Peer>}
 */
export async function open(options, handle) {
  const queue = openQueue(options, connect(options), "bench");
  const working = openQueue(options, connect(options), "bench");
  const workers = startWorkers(options, working, async (job) => handle(job.id, job.data.length));
  return {
    send: (groupId, jobId, data) => queue.add({ groupId, jobId, data }),
    unfinished: () => countUnfinished(queue),
    // After one job in ten a worker sleeps for up to 100 ms. That is not an idle queue.
    busy: () => workers.some((worker) => worker.isProcessing()),
  };
}

/**
 * Settings: batch (the size of autoBatch; 0 for none) and keep.
 * @param {import("./driver.js").Options} options
 * @param {import("ioredis").Redis} redis
 * @param {string} namespace
 */
export function openQueue({ settings }, redis, namespace) {
  return new Queue({
    redis,
    namespace,
    keepCompleted: settings.keep === 1 ? 1e9 : 0,
    autoBatch: settings.batch > 0 && { size: settings.batch, maxWaitMs: 1 },
  });
}

/**
 * Settings: loops (workers that share the concurrency).
 * @param {import("./driver.js").Options} options
 * @param {Queue} queue
 * @param {(job: import("groupmq").ReservedJob) => Promise<unknown>} handler
 */
export function startWorkers({ concurrency, settings }, queue, handler) {
  queue.redis.setMaxListeners(0); // each worker adds its own
  const loops = Math.min(settings.loops, concurrency);
  return Array.from({ length: loops }, () => new Worker({ queue, concurrency: Math.ceil(concurrency / loops), handler }));
}

/** @param {Queue} queue */
export async function countUnfinished(queue) {
  return (await queue.getWaitingCount()) + (await queue.getActiveCount());
}
