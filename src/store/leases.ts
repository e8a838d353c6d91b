import { randomUUID } from "node:crypto";
import type { Clock } from "../core/clock.js";
import type { Table } from "../core/store.js";

export interface Lease {
  readonly owner: string;
  readonly until: number;
}

/** Says which process works on what, among all that share a store. A dead process's leases run out. */
export class Leases {
  readonly #table: Table<Lease>;
  readonly #clock: Clock;
  readonly #leaseMs: number;
  readonly #owner = randomUUID();

  constructor(table: Table<Lease>, clock: Clock, leaseMs: number) {
    this.#table = table;
    this.#clock = clock;
    this.#leaseMs = leaseMs;
  }

  /** Takes or renews the lease, unless another process holds it. */
  async hold(key: string): Promise<boolean> {
    const now = this.#clock.now();
    const held = await this.#table.update(key, (lease) =>
      lease && lease.owner !== this.#owner && lease.until > now
        ? undefined
        : { value: { owner: this.#owner, until: now + this.#leaseMs } },
    );
    return held?.owner === this.#owner;
  }

  /** The work is over. */
  async end(key: string): Promise<void> {
    await this.#table.update(key, (lease) => (lease?.owner === this.#owner ? null : undefined));
  }

  /** The work is not over, and whoever comes next may take it at once. */
  async leave(key: string): Promise<void> {
    await this.#table.update(key, (lease) =>
      lease?.owner === this.#owner ? { value: { ...lease, until: 0 } } : undefined,
    );
  }

  async lapsed(): Promise<string[]> {
    const now = this.#clock.now();
    return (await this.#table.entries()).filter(([, { until }]) => until <= now).map(([key]) => key);
  }
}
