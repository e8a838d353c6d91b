import type { Outcome } from "./outcome.js";
import type { MeshMark } from "./settings.js";

/** One write. Times are milliseconds since 1970. This is a stored format. */
export interface LedgerEntry {
  /** From the caller, the capability and the key. */
  readonly id: string;
  readonly caller: string;
  readonly capability: string;
  readonly key: string;
  readonly isKeyChosen: boolean;
  /** A hash of the caller, the capability and the canonical arguments. */
  readonly fingerprint: string;
  /** `free` is a key that a person has released. */
  readonly state: "running" | "waiting" | "done" | "unknown" | "free";
  /** For a `free` key that has never run: the entry whose write it was found to repeat. */
  readonly repeats?: string;
  readonly mesh?: MeshMark;
  /** How often a person has released it. Servers get another key each time. */
  readonly releases: number;
  /** The process that runs it, or last did. */
  readonly owner: string;
  /** Counts the claims, so that only the latest one's end is recorded. */
  readonly turn: number;
  /** The server's ledger to which it was sent. */
  readonly ledger?: string;
  readonly startedAt: number;
  readonly changedAt: number;
  /** If `done`, the end, until that is dropped. If `waiting`, the question or the task. */
  readonly outcome?: Outcome;
  /** While the outcome is unknown: why, and what a person needs in order to check. */
  readonly cause?: string;
  readonly arguments?: unknown;
  /** Until then the same write under any key is a duplicate of this one. */
  readonly heldUntil?: number;
  readonly waitsUntil?: number;
  /** Until then a duplicate is waiting for it, so a lost connection does not cancel it. */
  readonly wantedUntil?: number;
  /** When the outcome is dropped. The entry then stays only if `isPermanent`. */
  readonly dropAt?: number;
  readonly isPermanent: boolean;
}

/** The ledger inside one transaction. */
export interface LedgerRows {
  get(id: string): LedgerEntry | undefined;
  /**
   * The entries with this fingerprint that are held, wait for an answer, or run. Left out are those that simply run in
   * the process `self`, of which there can be very many.
   */
  alike(fingerprint: string, self: string, now: number): LedgerEntry[];
  put(entry: LedgerEntry): void;
  delete(id: string): void;
  /** When a process's lease on all its running entries ends. */
  leaseOf(owner: string): number | undefined;
  setLease(owner: string, until: number): void;
}

export interface LedgerStore {
  /** Made at random with the ledger, so that one which has lost its entries is another. */
  readonly id: string;
  /** Runs the work with no other writer in between, and resolves once what it wrote is on disk. It may run twice. */
  transact<Result>(work: (rows: LedgerRows) => Result): Promise<Result>;
  /** The entries that are running, waiting or unknown. */
  unfinished(): Promise<LedgerEntry[]>;
}
