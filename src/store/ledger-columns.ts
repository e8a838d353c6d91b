// What both stores derive from a ledger entry in order to find it again.
import type { LedgerEntry } from "../core/ledger-store.js";

/** How long a dead process's lease is kept, to tell when its writes became unknown. */
export const LEASE_KEPT_MS = 30 * 24 * 60 * 60_000;

export function isUnfinished({ state }: LedgerEntry): boolean {
  return state === "running" || state === "waiting" || state === "unknown";
}

/** Until when `alike` finds the entry. Null for one that neither `alike` nor `unfinished` will ever need. */
export function alikeUntil(entry: LedgerEntry): number | null {
  if (entry.state === "running") return Number.MAX_SAFE_INTEGER;
  if (entry.state === "waiting" && entry.outcome?.kind === "input") return entry.waitsUntil ?? 0;
  return entry.heldUntil ?? (isUnfinished(entry) ? 0 : null);
}

/** The process from which `alike` hides the entry. */
export function runnerOf({ state, heldUntil, owner }: LedgerEntry): string | null {
  return state === "running" && heldUntil === undefined ? owner : null;
}

/** What is left of an entry after its `dropAt`. */
export function tombstoneOf({ outcome: _outcome, dropAt: _dropAt, heldUntil: _held, ...entry }: LedgerEntry) {
  return entry.isPermanent ? entry : undefined;
}
