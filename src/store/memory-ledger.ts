import { randomUUID } from "node:crypto";
import { parseJson, stringifyJson } from "../core/exact-json.js";
import type { LedgerEntry, LedgerRows, LedgerStore } from "../core/ledger-store.js";
import { alikeUntil, isUnfinished, LEASE_KEPT_MS, runnerOf, tombstoneOf } from "./ledger-columns.js";

export function memoryLedger(): LedgerStore & { sweep(now: number): void } {
  const entries = new Map<string, LedgerEntry>();
  const byFingerprint = new Map<string, Set<LedgerEntry>>();
  const leases = new Map<string, number>();

  /** A caller may change the result that it was given, which must not change the one that is kept. */
  const copyOf = (entry: LedgerEntry) => (entry.outcome ? (parseJson(stringifyJson(entry)) as LedgerEntry) : entry);

  const rows: LedgerRows = {
    get: (id) => entries.get(id) && copyOf(entries.get(id) as LedgerEntry),
    alike: (fingerprint, self, now) =>
      [...(byFingerprint.get(fingerprint) ?? [])]
        .filter((entry) => runnerOf(entry) !== self && (alikeUntil(entry) ?? 0) > now)
        .map(copyOf),
    put(given) {
      const entry = copyOf(given);
      rows.delete(entry.id);
      entries.set(entry.id, entry);
      if (alikeUntil(entry) === null) return;
      byFingerprint.set(entry.fingerprint, (byFingerprint.get(entry.fingerprint) ?? new Set<LedgerEntry>()).add(entry));
    },
    delete(id) {
      const entry = entries.get(id);
      if (!entry) return;
      entries.delete(id);
      const alike = byFingerprint.get(entry.fingerprint);
      if (alike?.delete(entry) && alike.size === 0) byFingerprint.delete(entry.fingerprint);
    },
    leaseOf: (owner) => leases.get(owner),
    setLease: (owner, until) => leases.set(owner, until),
  };

  return {
    id: randomUUID(),
    transact: async (work) => work(rows),
    unfinished: async () => [...entries.values()].filter(isUnfinished).map(copyOf),
    sweep(now) {
      for (const entry of [...entries.values()].filter(({ dropAt }) => dropAt !== undefined && dropAt <= now)) {
        const tombstone = tombstoneOf(entry);
        if (tombstone) rows.put(tombstone);
        else rows.delete(entry.id);
      }
      for (const [owner, until] of leases) if (until + LEASE_KEPT_MS <= now) leases.delete(owner);
    },
  };
}
