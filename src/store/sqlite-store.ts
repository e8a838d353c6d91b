import type { Clock } from "../core/clock.js";
import type { Store } from "../core/store.js";
import { fileAudit } from "./audit/file-audit.js";
import { Database } from "./database.js";
import { sqliteLedger } from "./sqlite-ledger.js";
import { privateFile } from "./state-folder.js";
import { type Rows, type StoredRow, tableOver } from "./table.js";

/** The store's format, one step for each version. A step that was released never changes. */
const MIGRATIONS = [
  `CREATE TABLE rows (
     name TEXT NOT NULL, key TEXT NOT NULL, json TEXT NOT NULL, expires_at INTEGER, PRIMARY KEY (name, key)
   );
   CREATE INDEX rows_by_expiry ON rows (expires_at) WHERE expires_at IS NOT NULL;

   CREATE TABLE ledger (
     id TEXT PRIMARY KEY, fingerprint TEXT NOT NULL, alike_until INTEGER, runner TEXT, drop_at INTEGER, json TEXT NOT NULL
   );
   CREATE INDEX ledger_alike ON ledger (fingerprint, alike_until, runner) WHERE alike_until IS NOT NULL;
   CREATE INDEX ledger_by_drop ON ledger (drop_at) WHERE drop_at IS NOT NULL;
   CREATE TABLE ledger_leases (owner TEXT PRIMARY KEY, until INTEGER NOT NULL) WITHOUT ROWID;
   CREATE TABLE ledger_identity AS SELECT lower(hex(randomblob(16))) AS id;`,
];

const SWEEP_MS = 60_000;

export async function openSqliteStore(folder: string, clock: Clock): Promise<Store> {
  const database = await Database.open(privateFile(folder, "state"), MIGRATIONS, clock);
  const { sqlite, transact } = database;
  const select = "SELECT key, json, expires_at AS expiresAt FROM rows WHERE name = ?";
  const selectOne = sqlite.prepare<[string, string], StoredRow>(`${select} AND key = ?`);
  const selectAll = sqlite.prepare<[string], StoredRow>(select);
  const upsert = sqlite.prepare("REPLACE INTO rows (name, key, json, expires_at) VALUES (?, ?, ?, ?)");
  const remove = sqlite.prepare("DELETE FROM rows WHERE name = ? AND key = ?");
  const removeExpired = sqlite.prepare("DELETE FROM rows WHERE expires_at <= ?");

  const ledger = sqliteLedger(database);

  const sweep = () => {
    // A sweep that fails leaves its work to the next.
    Promise.all([transact(() => removeExpired.run(clock.now())), ledger.sweep(clock.now())]).catch(() => {});
    sweeper = clock.later(SWEEP_MS, sweep);
  };
  // Soon after the start too, or a process that never lives long would never sweep.
  let sweeper = clock.later(SWEEP_MS / 60, sweep);

  return {
    ledger,
    audit: fileAudit(folder, clock),
    table(name) {
      const rows: Rows = {
        get: (key) => selectOne.get(name, key),
        all: () => selectAll.all(name),
        put: ({ key, json, expiresAt }) => upsert.run(name, key, json, expiresAt),
        delete: (key) => remove.run(name, key),
      };
      return tableOver(rows, clock, transact);
    },
    close() {
      sweeper.cancel();
      return database.close();
    },
  };
}
