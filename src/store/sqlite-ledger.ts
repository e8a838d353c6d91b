import { parseJson, stringifyJson } from "../core/exact-json.js";
import type { LedgerEntry, LedgerRows, LedgerStore } from "../core/ledger-store.js";
import type { Database } from "./database.js";
import { alikeUntil, isUnfinished, LEASE_KEPT_MS, runnerOf, tombstoneOf } from "./ledger-columns.js";

/** Entries dropped in one transaction, which is short enough not to hold up calls. */
const SWEEP_BATCH = 200;

export function sqliteLedger({ sqlite, transact }: Database): LedgerStore & { sweep(now: number): Promise<void> } {
  const selectJson = <Parameters extends unknown[]>(where: string) =>
    sqlite.prepare<Parameters, string>(`SELECT json FROM ledger WHERE ${where}`).pluck();
  const selectOne = selectJson<[string]>("id = ?");
  const selectAlike = selectJson<[string, number, string]>("fingerprint = ? AND alike_until > ? AND runner IS NOT ?");
  const selectOpen = selectJson<[]>("alike_until IS NOT NULL");
  const selectDue = selectJson<[number]>(`drop_at <= ? LIMIT ${SWEEP_BATCH}`);
  const upsert = sqlite.prepare(
    `INSERT INTO ledger (id, fingerprint, alike_until, runner, drop_at, json) VALUES (?, ?, ?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET fingerprint = excluded.fingerprint, alike_until = excluded.alike_until,
       runner = excluded.runner, drop_at = excluded.drop_at, json = excluded.json`,
  );
  const remove = sqlite.prepare("DELETE FROM ledger WHERE id = ?");
  const selectLease = sqlite.prepare<[string], number>("SELECT until FROM ledger_leases WHERE owner = ?").pluck();
  const upsertLease = sqlite.prepare("REPLACE INTO ledger_leases (owner, until) VALUES (?, ?)");
  const removeLeases = sqlite.prepare("DELETE FROM ledger_leases WHERE until <= ?");

  const entryOf = (json: string) => parseJson(json) as LedgerEntry;
  const rows: LedgerRows = {
    get(id) {
      const json = selectOne.get(id);
      return json === undefined ? undefined : entryOf(json);
    },
    alike: (fingerprint, self, now) => selectAlike.all(fingerprint, now, self).map(entryOf),
    put: (entry) =>
      upsert.run(
        entry.id,
        entry.fingerprint,
        alikeUntil(entry),
        runnerOf(entry),
        entry.dropAt ?? null,
        stringifyJson(entry),
      ),
    delete: (id) => remove.run(id),
    leaseOf: (owner) => selectLease.get(owner),
    setLease: (owner, until) => upsertLease.run(owner, until),
  };

  const dropSome = (now: number) => {
    const due = selectDue.all(now).map(entryOf);
    for (const entry of due) {
      const tombstone = tombstoneOf(entry);
      if (tombstone) rows.put(tombstone);
      else rows.delete(entry.id);
    }
    removeLeases.run(now - LEASE_KEPT_MS);
    return due.length;
  };

  return {
    id: sqlite.prepare<[], string>("SELECT id FROM ledger_identity").pluck().get() as string,
    transact: (work) => transact(() => work(rows)),
    unfinished: async () => selectOpen.all().map(entryOf).filter(isUnfinished),
    async sweep(now) {
      while ((await transact(() => dropSome(now))) === SWEEP_BATCH);
    },
  };
}
