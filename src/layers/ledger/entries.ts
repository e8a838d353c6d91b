// The life of a ledger entry, as pure functions.

import { randomUUID } from "node:crypto";
import type { Call } from "../../core/call.js";
import { scopedKey } from "../../core/claim.js";
import { digest } from "../../core/digest.js";
import type { LedgerEntry, LedgerRows } from "../../core/ledger-store.js";
import { QUESTION_TTL_MS } from "../../core/limits.js";
import { NO_ATTEMPTS, type Outcome } from "../../core/outcome.js";
import type { LedgerSettings } from "../../core/settings.js";

/** Begins a key that a mesh made up. Nobody can come back with it much later, so it leaves no tombstone. */
const MADE_UP = "capmesh-auto:";
/** How long a server keeps the result under such a key. A mesh asks for it within half that time, or not at all. */
export const MADE_UP_RETAIN_MS = 24 * 60 * 60_000;

/** Which write a call is. */
export type Identity = Pick<
  LedgerEntry,
  "id" | "caller" | "capability" | "key" | "isKeyChosen" | "fingerprint" | "isPermanent"
>;

export function identityOf(call: Call, capability: string): Identity {
  const caller = call.caller.id;
  const key = call.key ?? MADE_UP + randomUUID();
  return {
    id: scopedKey(caller, capability, key),
    caller,
    capability,
    key,
    isKeyChosen: call.key !== undefined,
    isPermanent: !key.startsWith(MADE_UP),
    fingerprint: digest([caller, capability, call.arguments]),
  };
}

export function upstreamKeyOf({ id, isPermanent, releases }: LedgerEntry): string {
  return `${isPermanent ? "" : MADE_UP}${id}${releases > 0 ? `-${releases}` : ""}`;
}

/** The entry as it stands now. One whose owner's lease or whose wait has run out is unknown, never free. */
export function asOf(entry: LedgerEntry, rows: LedgerRows, now: number, holdMs: number): LedgerEntry {
  if (entry.state === "running") {
    const leaseEnd = rows.leaseOf(entry.owner) ?? entry.changedAt;
    if (leaseEnd <= now)
      return unknown(entry, "The process that sent it stopped before it knew the outcome.", leaseEnd, holdMs);
  }
  if (entry.state === "waiting" && entry.waitsUntil !== undefined && entry.waitsUntil <= now) {
    const what =
      entry.outcome?.kind === "task" ? "Nobody fetched the end of its task." : "Nobody answered its question.";
    return unknown(entry, what, entry.waitsUntil, holdMs);
  }
  return entry;
}

export function unknown(entry: LedgerEntry, cause: string, since: number, holdMs: number): LedgerEntry {
  return {
    ...entry,
    state: "unknown",
    cause: entry.cause ?? cause,
    changedAt: since,
    // Repeating it blindly does not make the hold any longer.
    heldUntil: entry.heldUntil ?? since + holdMs,
    outcome: undefined,
    waitsUntil: undefined,
    dropAt: undefined,
  };
}

export function done(entry: LedgerEntry, outcome: Outcome, now: number, { retainMs }: LedgerSettings): LedgerEntry {
  const { id, caller, capability, key, isKeyChosen, fingerprint, isPermanent } = entry;
  const { releases, owner, turn, startedAt, mesh } = entry;
  const dropAt = now + (isPermanent ? retainMs : MADE_UP_RETAIN_MS);
  const identity = { id, caller, capability, key, isKeyChosen, fingerprint, isPermanent };
  return { ...identity, state: "done", releases, owner, turn, startedAt, mesh, changedAt: now, outcome, dropAt };
}

/**
 * What is recorded when a claim ends with this outcome; `undefined` if nothing is kept.
 * `before` is the entry as the claim found it, if there was one.
 */
export function ended(
  entry: LedgerEntry,
  before: LedgerEntry | undefined,
  outcome: Outcome,
  now: number,
  settings: LedgerSettings,
): LedgerEntry | undefined {
  if (outcome.kind === "input" || outcome.kind === "task") {
    const waitsUntil = now + (outcome.kind === "input" ? QUESTION_TTL_MS : settings.retainMs);
    const dropAt = entry.isKeyChosen ? undefined : Math.min(waitsUntil, now + MADE_UP_RETAIN_MS);
    return { ...entry, state: "waiting", outcome, changedAt: now, waitsUntil, dropAt };
  }
  if (outcome.kind === "fault" && outcome.delivery === "unknown")
    return unknown(entry, outcome.message, now, settings.holdMs);
  // This try changed nothing, which says nothing about an earlier one.
  if (outcome.kind === "fault" && outcome.delivery === "unsent") return before && { ...before, turn: entry.turn };
  // Duplicates that waited during the hold still have to find the result.
  return entry.isKeyChosen || entry.heldUntil !== undefined ? done(entry, outcome, now, settings) : undefined;
}

/** The attempts were the first call's: a duplicate has made none. */
export function replayed(outcome: Outcome): Outcome {
  return { ...outcome, attempts: NO_ATTEMPTS };
}

/** A key that was used for the write of `original`, and so shares its fate. */
export function repeatOf(original: LedgerEntry, identity: Identity, now: number): LedgerEntry {
  const { owner, mesh } = original;
  return {
    ...identity,
    state: "free",
    repeats: original.id,
    releases: 0,
    owner,
    turn: 0,
    mesh,
    startedAt: now,
    changedAt: now,
  };
}

/** Another file with other servers, such as staging's beside production's. One file may change, and two may be alike. */
export function isFromOtherMesh({ mesh: its }: LedgerEntry, { mesh: ours }: LedgerSettings): boolean {
  return its !== undefined && ours !== undefined && its.file !== ours.file && its.servers !== ours.servers;
}

/** Whether the stored entry is still the one that this claim put there. */
export function isSameClaim(stored: LedgerEntry | undefined, claimed: LedgerEntry): stored is LedgerEntry {
  return stored?.state === "running" && stored.turn === claimed.turn && stored.owner === claimed.owner;
}
