import type { Cancellation } from "../core/cancellation.js";

/** Bounds the calls that run at one replica, and those that wait for it, so that a slow server starves no other. */
export class Limiter {
  running = 0;
  readonly #limit: number;
  readonly #queueLimit: number;
  /** A Set keeps the order of arrival, and lets a waiter leave from the middle. */
  readonly #waiting = new Set<() => void>();

  constructor(limit: number, queueLimit: number) {
    this.#limit = limit;
    this.#queueLimit = queueLimit;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  /** Whether a permit was got: not if the queue is full or the wait is cancelled. One that was got must be released. */
  acquire(cancellation: Cancellation): boolean | Promise<boolean> {
    if (this.running < this.#limit) {
      this.running++;
      return true;
    }
    if (this.#waiting.size >= this.#queueLimit) return false;
    return new Promise((resolve) => {
      const admit = () => {
        cancellation.off(leave);
        resolve(true);
      };
      const leave = () => {
        this.#waiting.delete(admit);
        resolve(false);
      };
      this.#waiting.add(admit);
      cancellation.on(leave);
    });
  }

  release(): void {
    if (this.#waiting.size === 0) {
      this.running--;
      return;
    }
    const [admit] = this.#waiting as Set<() => void> & [() => void];
    this.#waiting.delete(admit);
    admit();
  }
}
