import type { Clock } from "../core/clock.js";
import type { Store } from "../core/store.js";
import { memoryAudit } from "./audit/memory-audit.js";
import { memoryLedger } from "./memory-ledger.js";
import { type Rows, type StoredRow, tableOver } from "./table.js";

const SWEEP_MS = 60_000;

/** For `state: memory`: it serves one process, and ends with it. */
export function openMemoryStore(clock: Clock): Store {
  const tables = new Map<string, Map<string, StoredRow>>();

  const ledger = memoryLedger();

  const sweep = () => {
    ledger.sweep(clock.now());
    for (const rows of tables.values()) {
      for (const [key, { expiresAt }] of rows) if (expiresAt !== null && expiresAt <= clock.now()) rows.delete(key);
    }
    sweeper = clock.later(SWEEP_MS, sweep);
  };
  let sweeper = clock.later(SWEEP_MS, sweep);

  return {
    ledger,
    audit: memoryAudit(),
    table(name) {
      const map = tables.get(name) ?? new Map<string, StoredRow>();
      tables.set(name, map);
      const rows: Rows = {
        get: (key) => map.get(key),
        all: () => [...map.values()],
        put: (row) => map.set(row.key, row),
        delete: (key) => map.delete(key),
      };
      return tableOver(rows, clock, async (work) => work());
    },
    close: async () => sweeper.cancel(),
  };
}
