import type { AuditStore } from "./audit-store.js";
import type { LedgerStore } from "./ledger-store.js";

export interface Row<Value> {
  readonly value: Value;
  /** Milliseconds since 1970, after which the row is gone. Absent: never. */
  readonly expiresAt?: number;
}

/** What a change returns: the new row, `null` to delete the row, or `undefined` to leave it as it is. */
export type RowChange<Value> = (current: Value | undefined) => Row<Value> | null | undefined;

/** JSON values by key. A value that was read is a copy. */
export interface Table<Value> {
  get(key: string): Promise<Value | undefined>;
  entries(): Promise<[key: string, value: Value][]>;
  /**
   * Reads and writes one row as one step, whichever other processes share the store. Resolves with the value that the
   * row then holds, once that is on disk. `change` may run more than once.
   */
  update(key: string, change: RowChange<Value>): Promise<Value | undefined>;
}

/** Everything that outlives a process. */
export interface Store {
  table<Value>(name: string): Table<Value>;
  readonly ledger: LedgerStore;
  readonly audit: AuditStore;
  close(): Promise<void>;
}
