import { randomUUID } from "node:crypto";
import type { Clock, Timer } from "../../core/clock.js";
import type { LedgerRows, LedgerStore } from "../../core/ledger-store.js";

/** Renewals in one lease's time. They are also how another process learns that this one is alive. */
const RENEWALS = 10;

type Work<Result> = (rows: LedgerRows) => Result;

/** This process's lease on all its running writes. One row is renewed, however many they are. */
export class Lease {
  readonly owner = randomUUID();
  readonly #store: LedgerStore;
  readonly #clock: Clock;
  readonly #leaseMs: number;
  /** Ends of writes that the store has refused so far. */
  #owed: readonly Work<unknown>[] = [];
  #running = 0;
  #timer: Timer | undefined;

  constructor(store: LedgerStore, clock: Clock, leaseMs: number) {
    this.#store = store;
    this.#clock = clock;
    this.#leaseMs = leaseMs;
  }

  /** Records what is owed first, so that nothing is decided, and the lease never moves, on entries that are out of date. */
  transact<Result>(work: Work<Result>): Promise<Result> {
    const owed = this.#owed;
    if (owed.length === 0) return this.#store.transact(work);
    const paying = this.#store.transact((rows) => {
      for (const record of owed) record(rows);
      return work(rows);
    });
    return paying.then((result) => {
      this.#owed = this.#owed.filter((record) => !owed.includes(record));
      return result;
    });
  }

  renew(rows: LedgerRows, now: number): void {
    rows.setLease(this.owner, now + this.#leaseMs);
  }

  begin(): void {
    this.#running++;
    this.#timer ??= this.#clock.later(this.#leaseMs / RENEWALS, this.#beat);
  }

  /** Records the end of a write. If that fails it rejects, and `record` is run again until it has been stored. */
  async end<Result>(record: Work<Result>): Promise<Result> {
    try {
      return await this.transact(record);
    } catch (error) {
      this.#owed = [...this.#owed, record];
      throw error;
    } finally {
      this.#running--;
    }
  }

  /** Whatever still runs is unknown from now on, with no need to wait for the lease. */
  async giveUp(): Promise<void> {
    this.#timer?.cancel();
    if (this.#isNeeded) await this.transact((rows) => rows.setLease(this.owner, this.#clock.now())).catch(() => {});
  }

  get #isNeeded(): boolean {
    return this.#running > 0 || this.#owed.length > 0;
  }

  readonly #beat = (): void => {
    this.#timer = this.#isNeeded ? this.#clock.later(this.#leaseMs / RENEWALS, this.#beat) : undefined;
    // If this fails often enough the lease runs out, which is the safe way to fail.
    if (this.#timer) this.transact((rows) => this.renew(rows, this.#clock.now())).catch(() => {});
  };
}
