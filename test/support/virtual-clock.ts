import { setImmediate as turn } from "node:timers/promises";

/** A small seeded generator (mulberry32), uniform in [0, 1). */
export function seededRandom(seed) {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** A Clock on which time passes only in `advance` and `until`. */
export function virtualClock(seed = 1) {
  const timers = new Set();
  let time = 0;

  const schedule = (isHousekeeping) => (delayMs, action) => {
    const timer = { at: time + Math.max(0, delayMs), action, isHousekeeping, cancel: () => timers.delete(timer) };
    timers.add(timer);
    return timer;
  };

  /** Lets promises settle, then fires the first timer that is due by `limit`. False if there is none. */
  const step = async (limit, isDone = () => false) => {
    await turn();
    let first = null;
    for (const timer of timers) if (timer.at <= limit && (!first || timer.at < first.at)) first = timer;
    if (!first || isDone()) return false;
    timers.delete(first);
    time = first.at;
    first.action();
    return true;
  };

  return {
    now: () => 1_800_000_000_000 + Math.floor(time),
    elapsed: () => time,
    after: schedule(false),
    later: schedule(true),
    random: seededRandom(seed),
    /** The timers that are set. `isHousekeeping` marks those from `later`. */
    timers,
    async advance(durationMs) {
      const end = time + durationMs;
      while (await step(end));
      time = end;
    },
    /** Runs time forward until the promise settles, and gives its value. */
    async until(promise, limitMs = 24 * 60 * 60_000) {
      let isSettled = false;
      const settled = () => {
        isSettled = true;
      };
      promise.then(settled, settled);
      const limit = time + limitMs;
      while (await step(limit, () => isSettled));
      if (!isSettled) throw new Error(`Still waiting after ${limitMs} ms of virtual time`);
      return promise;
    },
  };
}
