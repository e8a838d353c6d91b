// What becomes of a write, given what the ledger holds. It runs inside one transaction.
import { type Call, isLaterRound } from "../../core/call.js";
import type { LedgerEntry, LedgerRows } from "../../core/ledger-store.js";
import { fault, type Outcome } from "../../core/outcome.js";
import type { LedgerSettings } from "../../core/settings.js";
import { asOf, done, type Identity, isFromOtherMesh, MADE_UP_RETAIN_MS, repeatOf, replayed } from "./entries.js";
import { KEY_CONFLICT, keyOfOtherMesh, outcomeUnknown, RESULT_DROPPED } from "./faults.js";

export type Decision =
  /** The write is claimed. `before` is the entry that this claim takes up, if it is not the first. */
  | { readonly kind: "run"; readonly entry: LedgerEntry; readonly before: LedgerEntry | undefined }
  | { readonly kind: "answer"; readonly outcome: Outcome }
  /** Decide again later. `duplicateOf` is the running write that this one has turned out to repeat. */
  | { readonly kind: "wait"; readonly duplicateOf?: string };

export interface PendingWrite {
  readonly call: Call;
  readonly identity: Identity;
  /** The write that it was found to repeat, in an earlier decision. */
  duplicateOf: string | undefined;
  /** The leases of other processes as this write first saw them. One that has moved since is a live process's. */
  leasesSeen: Map<string, number | undefined> | undefined;
}

export interface DecisionContext {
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

export function decide(write: PendingWrite, context: DecisionContext): Decision {
  const { call, identity } = write;
  const { rows, now, owner, settings } = context;
  const current = (entry: LedgerEntry | undefined) => entry && asOf(entry, rows, now, settings.holdMs);

  const own = identity.isKeyChosen ? current(rows.get(identity.id)) : undefined;
  const first = own?.repeats === undefined ? own : current(rows.get(own.repeats));
  if (first && first.state !== "free") {
    if (isFromOtherMesh(first, settings)) return answer(keyOfOtherMesh(first));
    return first.fingerprint === identity.fingerprint ? asDuplicate(first, write, context) : answer(KEY_CONFLICT);
  }
  const earlier = write.duplicateOf === undefined ? undefined : current(rows.get(write.duplicateOf));
  if (earlier && earlier.state !== "free") return asDuplicate(earlier, write, context);

  const alike = rows
    .alike(identity.fingerprint, owner, now)
    .filter((entry) => !isFromOtherMesh(entry, settings))
    .map((entry) => current(entry) as LedgerEntry);
  const asker = alike.find((entry) => isAnsweredBy(entry, call));
  if (asker) return asDuplicate(asker, write, context);
  if (isLaterRound(call)) return answer(ROUND_OVER);

  // A sender that names our ledger is a mesh with a hold of its own, and may speak for many callers.
  if (call.ledger === undefined) {
    const held = alike.find(({ heldUntil = 0 }) => heldUntil > now);
    if (held && identity.isKeyChosen && !own) rows.put(repeatOf(held, identity, now));
    if (held) return asDuplicate(held, write, context);
    if (alike.filter((entry) => mayBeOrphan(entry, write, rows)).length > 0) return { kind: "wait" };
  }
  const ledger = call.target?.providers[0]?.replica.ledger;
  const { releases = 0, turn = 0 } = own ?? {};
  return claim(
    {
      ...identity,
      state: "running",
      releases,
      owner,
      turn,
      ledger,
      mesh: settings.mesh,
      startedAt: now,
      changedAt: now,
    },
    own,
    context,
  );
}

function asDuplicate(entry: LedgerEntry, { call, identity }: PendingWrite, context: DecisionContext): Decision {
  const { rows, now, settings } = context;
  switch (entry.state) {
    case "running":
      if ((entry.wantedUntil ?? 0) < now + settings.graceMs / 2)
        rows.put({ ...entry, wantedUntil: now + settings.graceMs });
      return { kind: "wait", duplicateOf: entry.id };
    case "waiting":
      return isAnsweredBy(entry, call) ? claim(entry, entry, context) : answer(entry.outcome as Outcome);
    case "unknown": {
      const isRemembered = entry.isPermanent || now - entry.startedAt < MADE_UP_RETAIN_MS / 2;
      return isRemembered && context.canSettle(entry, call)
        ? claim(entry, entry, context)
        : answer(outcomeUnknown(entry, now));
    }
    default: {
      const { outcome = RESULT_DROPPED } = entry;
      // The caller now knows, so its next such write is a new one. The key that it used stands for this one.
      if (entry.heldUntil !== undefined) rows.put({ ...entry, heldUntil: undefined });
      if (entry.id !== identity.id && identity.isKeyChosen)
        rows.put(done({ ...entry, ...identity }, outcome, now, settings));
      return answer(replayed(outcome));
    }
  }
}

function claim(entry: LedgerEntry, before: LedgerEntry | undefined, { rows, now, owner }: DecisionContext): Decision {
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
function mayBeOrphan({ state, owner }: LedgerEntry, write: PendingWrite, rows: LedgerRows): boolean {
  if (state !== "running") return false;
  const lease = rows.leaseOf(owner);
  write.leasesSeen ??= new Map();
  if (!write.leasesSeen.has(owner)) write.leasesSeen.set(owner, lease);
  return write.leasesSeen.get(owner) === lease;
}
