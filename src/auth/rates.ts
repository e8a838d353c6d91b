import { LRUCache } from "lru-cache";
import type { Rate } from "../core/settings.js";

/** Past this many, the one that has been quiet longest starts afresh. */
const MAX_BUCKETS = 100_000;

/** A token bucket for each key, in this process. A whole period's calls may come at once. */
export class Rates {
  /** When each bucket is full again. */
  readonly #fullAt = new LRUCache<string, number>({ maxSize: MAX_BUCKETS, sizeCalculation: () => 1 });

  /** How long until a call is allowed. 0 if it is now. */
  waitMs(key: string, { calls, perMs }: Rate, now: number): number {
    const waitMs = (this.#fullAt.get(key) ?? now) + perMs / calls - perMs - now;
    // Sums of fractions come out a hair over.
    return waitMs > 1e-6 ? waitMs : 0;
  }

  take(key: string, { calls, perMs }: Rate, now: number): void {
    this.#fullAt.set(key, Math.max(now, this.#fullAt.get(key) ?? now) + perMs / calls);
  }
}
