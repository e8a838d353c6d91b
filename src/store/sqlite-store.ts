import type { Clock } from "../core/clock.js";
import type { Store } from "../core/store.js";
import { Database } from "./database.js";
import { privateFile } from "./state-folder.js";
import { type Rows, type StoredRow, tableOver } from "./table.js";

/** The store's format, one step for each version. A step that was released never changes. */
const MIGRATIONS = [
  `CREATE TABLE rows (
     name TEXT NOT NULL, key TEXT NOT NULL, json TEXT NOT NULL, expires_at INTEGER, PRIMARY KEY (name, key)
   );
   CREATE INDEX rows_by_expiry ON rows (expires_at) WHERE expires_at IS NOT NULL;`,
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

  const sweep = () => {
    // Expired rows are never read, so a sweep that fails can leave them to the next.
    transact(() => removeExpired.run(clock.now())).catch(() => {});
    sweeper = clock.later(SWEEP_MS, sweep);
  };
  let sweeper = clock.later(SWEEP_MS, sweep);

  return {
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
