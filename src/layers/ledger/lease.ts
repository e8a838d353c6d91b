import { randomUUID } from "node:crypto";
import type { Clock, Timer } from "../../core/clock.js";
import type { LedgerRows, LedgerStore } from "../../core/ledger-store.js";

/** Renewals in one lease's time. They are also how another process learns that this one is alive. */
const RENEWALS = 10;

/** This process's lease on all its running writes. One row is renewed, however many they are. */
export class Lease {
  readonly owner = randomUUID();
  readonly #store: LedgerStore;
  readonly #clock: Clock;
  readonly #leaseMs: number;
  #running = 0;
  #timer: Timer | undefined;

  constructor(store: LedgerStore, clock: Clock, leaseMs: number) {
    this.#store = store;
    this.#clock = clock;
    this.#leaseMs = leaseMs;
  }

  renew(rows: LedgerRows, now: number): void {
    rows.setLease(this.owner, now + this.#leaseMs);
  }

  begin(): void {
    this.#running++;
    this.#timer ??= this.#clock.later(this.#leaseMs / RENEWALS, this.#beat);
  }

  end(): void {
    this.#running--;
  }

  /** Whatever still runs is unknown from now on, with no need to wait for the lease. */
  async giveUp(): Promise<void> {
    this.#timer?.cancel();
    if (this.#running === 0) return;
    this.#running = 0;
    await this.#store.transact((rows) => rows.setLease(this.owner, this.#clock.now())).catch(() => {});
  }

  readonly #beat = (): void => {
    this.#timer = this.#running > 0 ? this.#clock.later(this.#leaseMs / RENEWALS, this.#beat) : undefined;
    // If this fails often enough the lease runs out, which is the safe way to fail.
    if (this.#timer) this.#store.transact((rows) => this.renew(rows, this.#clock.now())).catch(() => {});
  };
}
