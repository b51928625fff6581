import Redis from "ioredis";

/**
 * Settings: pipeline (automatic pipelining).
 * @param {import("./driver.js").Options} options
 */
export function connect({ redis, settings }) {
  return new Redis(`redis://${redis[0]}`, { maxRetriesPerRequest: null, enableAutoPipelining: settings.pipeline === 1 });
}
