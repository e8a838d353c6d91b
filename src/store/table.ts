import type { Clock } from "../core/clock.js";
import { parseJson, stringifyJson } from "../core/exact-json.js";
import type { Table } from "../core/store.js";

export interface StoredRow {
  readonly key: string;
  readonly json: string;
  readonly expiresAt: number | null;
}

/** One table's rows, expired or not, in an engine that answers at once. */
export interface Rows {
  get(key: string): StoredRow | undefined;
  all(): StoredRow[];
  put(row: StoredRow): void;
  delete(key: string): void;
}

/** Runs the work with no other writer in between, and resolves once what it wrote is durable. */
export type Transact = <Result>(work: () => Result) => Promise<Result>;

export function tableOver<Value>(rows: Rows, clock: Clock, transact: Transact): Table<Value> {
  const isLive = (row: StoredRow) => row.expiresAt === null || row.expiresAt > clock.now();
  const read = (key: string) => {
    const row = rows.get(key);
    return row && isLive(row) ? (parseJson(row.json) as Value) : undefined;
  };
  return {
    get: async (key) => read(key),
    entries: async () =>
      rows
        .all()
        .filter(isLive)
        .map((row) => [row.key, parseJson(row.json) as Value]),
    update: (key, change) =>
      transact(() => {
        const current = read(key);
        const next = change(current);
        if (next === undefined) return current;
        if (next === null) rows.delete(key);
        else rows.put({ key, json: stringifyJson(next.value), expiresAt: next.expiresAt ?? null });
        return next?.value;
      }),
  };
}
