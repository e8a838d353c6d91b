import type { Cancellation } from "./cancellation.js";

export interface Timer {
  cancel(): void;
}

/** Time and randomness. Tests put a virtual clock in its place. */
export interface Clock {
  /** Milliseconds since 1970: for what is stored, or shared with other processes. */
  now(): number;
  /** Milliseconds on a clock that never jumps: for durations. */
  elapsed(): number;
  after(delayMs: number, action: () => void): Timer;
  /** Like `after`, for housekeeping: the timer does not keep the process alive. */
  later(delayMs: number, action: () => void): Timer;
  /** Uniform in [0, 1). */
  random(): number;
}

/** Node fires a longer timeout at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

class SystemTimer implements Timer {
  readonly timeout: NodeJS.Timeout;

  constructor(delayMs: number, action: () => void) {
    this.timeout = setTimeout(action, Math.min(delayMs, LONGEST_TIMEOUT_MS));
  }

  cancel(): void {
    clearTimeout(this.timeout);
  }
}

export const systemClock: Clock = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after: (delayMs, action) => new SystemTimer(delayMs, action),
  later(delayMs, action) {
    const timer = new SystemTimer(delayMs, action);
    timer.timeout.unref();
    return timer;
  },
  random: Math.random,
};

/** Resolves after the delay, or sooner if cancelled. */
export function sleep(clock: Clock, delayMs: number, cancellation?: Cancellation): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      timer.cancel();
      cancellation?.off(wake);
      resolve();
    };
    const timer = clock.after(delayMs, wake);
    cancellation?.on(wake);
  });
}

/** Settles as the work does, or with `undefined` after the limit. The work itself goes on. */
export function within<Value>(clock: Clock, limitMs: number, work: Promise<Value>): Promise<Value | undefined> {
  return new Promise((resolve, reject) => {
    const timer = clock.after(limitMs, () => resolve(undefined));
    work.then(resolve, reject).finally(() => timer.cancel());
  });
}

/** Doubles from `firstMs` up to `mostMs`. The upper half is random, so that clients that failed together part. */
export function backoffMs(clock: Clock, failures: number, firstMs: number, mostMs: number): number {
  const ceilingMs = Math.min(mostMs, firstMs * 2 ** (failures - 1));
  return (ceilingMs * (1 + clock.random())) / 2;
}
