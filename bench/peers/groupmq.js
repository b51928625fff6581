import { Queue, Worker } from "groupmq";
import { connect } from "./connect.js";

/**
 * Settings: loops (workers that share the concurrency), pipeline (ioredis's automatic
 * pipelining), batch (the size of autoBatch; 0 for none) and keep.
 * @param {import("./driver.js").Options} options
 * @param {import("./driver.js").Handler} handle
 * @returns {Promise<import("./driver.js").Peer>}
 */
export async function open(options, handle) {
  const { concurrency, settings } = options;
  const openQueue = () =>
    new Queue({
      redis: connect(options),
      namespace: "bench",
      keepCompleted: settings.keep === 1 ? 1e9 : 0,
      autoBatch: settings.batch > 0 && { size: settings.batch, maxWaitMs: 1 },
    });
  const queue = openQueue();
  const working = openQueue();
  working.redis.setMaxListeners(0); // each worker adds its own
  const loops = Math.min(settings.loops, concurrency);
  const handler = async (job) => handle(job.id, job.data.length);
  const workers = Array.from(
    { length: loops },
    () => new Worker({ queue: working, concurrency: concurrency / loops, handler }),
  );
  return {
    send: (groupId, jobId, data) => queue.add({ groupId, jobId, data }),
    unfinished: async () => (await queue.getWaitingCount()) + (await queue.getActiveCount()),
    // After one job in ten a worker sleeps for up to 100 ms. That is not an idle queue.
    busy: () => workers.some((worker) => worker.isProcessing()),
  };
}
