// What becomes of a write, given what the ledger holds. It runs inside one transaction.
import { type Call, isLaterRound } from "../../core/call.js";
import type { LedgerEntry, LedgerRows } from "../../core/ledger-store.js";
import { fault, type Outcome } from "../../core/outcome.js";
import type { LedgerSettings } from "../../core/settings.js";
import { asOf, done, type Identity, MADE_UP_RETAIN_MS } from "./entries.js";
import { KEY_CONFLICT, outcomeUnknown, RESULT_DROPPED } from "./faults.js";

export type Decision =
  /** The write is claimed. `before` is the entry that this claim takes up, if it is not the first. */
  | { readonly kind: "run"; readonly entry: LedgerEntry; readonly before: LedgerEntry | undefined }
  | { readonly kind: "answer"; readonly outcome: Outcome }
  /** Decide again later. `duplicateOf` is the running write that this one has turned out to repeat. */
  | { readonly kind: "wait"; readonly duplicateOf?: string };

export interface Case {
  readonly call: Call;
  readonly identity: Identity;
  /** The write that it was found to repeat, in an earlier decision. */
  duplicateOf: string | undefined;
  /** The leases of other processes as this write first saw them. One that has moved since is a live process's. */
  leasesSeen: Map<string, number | undefined> | undefined;
}

export interface Court {
  readonly rows: LedgerRows;
  readonly now: number;
  /** This process. */
  readonly owner: string;
  readonly settings: LedgerSettings;
  /** Whether trying again can find out what happened, with no risk of a second effect. */
  canSettle(entry: LedgerEntry, call: Call): boolean;
}

const ROUND_OVER = fault(
  "invalid_arguments",
  "This question has been answered already, and the write is not sent again.",
);

export function decide(write: Case, court: Court): Decision {
  const { call, identity } = write;
  const { rows, now, owner, settings } = court;
  const current = (entry: LedgerEntry | undefined) => entry && asOf(entry, rows, now, settings.holdMs);

  const own = identity.isKeyChosen ? current(rows.get(identity.id)) : undefined;
  if (own && own.state !== "free") {
    return own.fingerprint === identity.fingerprint ? asDuplicate(own, write, court) : answer(KEY_CONFLICT);
  }
  const earlier = write.duplicateOf === undefined ? undefined : current(rows.get(write.duplicateOf));
  if (earlier && earlier.state !== "free") return asDuplicate(earlier, write, court);

  const alike = rows.alike(identity.fingerprint, owner, now).map((entry) => current(entry) as LedgerEntry);
  const asker = alike.find((entry) => isAnsweredBy(entry, call));
  if (asker) return asDuplicate(asker, write, court);
  if (isLaterRound(call)) return answer(ROUND_OVER);

  // A sender that names our ledger is a mesh with a hold of its own, and may speak for many callers.
  if (call.ledger === undefined) {
    const held = alike.find(({ heldUntil = 0 }) => heldUntil > now);
    if (held) return asDuplicate(held, write, court);
    if (alike.filter((entry) => mayBeOrphan(entry, write, rows)).length > 0) return { kind: "wait" };
  }
  const ledger = call.target?.providers[0]?.replica.ledger;
  const { releases = 0, turn = 0 } = own ?? {};
  return claim(
    { ...identity, state: "running", releases, owner, turn, ledger, startedAt: now, changedAt: now },
    own,
    court,
  );
}

function asDuplicate(entry: LedgerEntry, { call, identity }: Case, court: Court): Decision {
  const { rows, now, settings } = court;
  switch (entry.state) {
    case "running":
      if ((entry.wantedUntil ?? 0) < now + settings.graceMs / 2)
        rows.put({ ...entry, wantedUntil: now + settings.graceMs });
      return { kind: "wait", duplicateOf: entry.id };
    case "waiting":
      return isAnsweredBy(entry, call) ? claim(entry, entry, court) : answer(entry.outcome as Outcome);
    case "unknown": {
      const isRemembered = entry.isPermanent || now - entry.startedAt < MADE_UP_RETAIN_MS / 2;
      return isRemembered && court.canSettle(entry, call)
        ? claim(entry, entry, court)
        : answer(outcomeUnknown(entry, now));
    }
    default: {
      const { outcome = RESULT_DROPPED } = entry;
      // The caller now knows, so its next such write is a new one. The key that it used stands for this one.
      if (entry.heldUntil !== undefined) rows.put({ ...entry, heldUntil: undefined });
      if (entry.id !== identity.id && identity.isKeyChosen)
        rows.put(done({ ...entry, ...identity }, outcome, now, settings));
      return answer(outcome);
    }
  }
}

function claim(entry: LedgerEntry, before: LedgerEntry | undefined, { rows, now, owner }: Court): Decision {
  const running: LedgerEntry = {
    ...entry,
    state: "running",
    owner,
    turn: entry.turn + 1,
    changedAt: now,
    outcome: undefined,
    dropAt: undefined,
  };
  rows.put(running);
  return { kind: "run", entry: running, before };
}

function answer(outcome: Outcome): Decision {
  return { kind: "answer", outcome };
}

function isAnsweredBy({ state, outcome }: LedgerEntry, call: Call): boolean {
  const isAnswer = isLaterRound(call) || call.params.inputResponses !== undefined;
  return isAnswer && state === "waiting" && outcome?.kind === "input" && outcome.state === call.params.requestState;
}

/**
 * The same write runs in another process. If that is alive, these are two writes. If it has just died, the first one's
 * outcome is unknown and this one repeats it. Its lease tells which, by moving or by running out.
 */
function mayBeOrphan({ state, owner }: LedgerEntry, write: Case, rows: LedgerRows): boolean {
  if (state !== "running") return false;
  const lease = rows.leaseOf(owner);
  write.leasesSeen ??= new Map();
  if (!write.leasesSeen.has(owner)) write.leasesSeen.set(owner, lease);
  return write.leasesSeen.get(owner) === lease;
}
