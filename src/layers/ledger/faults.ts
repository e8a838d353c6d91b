import type { LedgerEntry } from "../../core/ledger-store.js";
import { type Fault, fault, messageOf } from "../../core/outcome.js";

export const MAX_KEY_LENGTH = 512;

export const BAD_KEY = fault(
  "invalid_arguments",
  `An idempotency key must be text of 1 to ${MAX_KEY_LENGTH} characters.`,
);

export const KEY_CONFLICT = fault(
  "key_conflict",
  "This key was used with other arguments, so nothing was sent. Use a new key for a new write.",
);

export const RESULT_DROPPED = fault(
  "key_conflict",
  "The write with this key is done, and its result is no longer kept. It is not run again. Use a new key for a new write.",
  { delivery: "answered" },
);

export function keyOfOtherMesh({ mesh }: LedgerEntry): Fault {
  const cause = `This key was used through ${mesh?.file}, which has other servers and shares this config's state`;
  return fault("key_conflict", `${cause}, so nothing was sent. Give each config a \`state\` of its own.`);
}

export function wrongLedger(ledger: string): Fault {
  return fault("unavailable", "The write was meant for another ledger than the one that this server keeps.", {
    ledger,
  });
}

export function unrecorded(error: unknown): Fault {
  return fault("unavailable", "The write was not sent, since the ledger cannot record it.", {
    detail: messageOf(error),
  });
}

export function cancelledWrite(cause: Fault, { id }: LedgerEntry): Fault {
  const message = `${cause.message} The write may have taken effect: \`capmesh review\` lists it as ${id}.`;
  return { ...cause, message, id, delivery: "unknown" };
}

/** Written for a model, which would otherwise repeat the call. */
export function outcomeUnknown(
  { id, capability, cause = "", heldUntil = 0 }: LedgerEntry,
  now: number,
  last?: Fault,
): Fault {
  const hold = heldUntil > now ? ` For ${Math.ceil((heldUntil - now) / 1000)} s the same write is not sent again.` : "";
  const message =
    `\`${capability}\` may or may not have taken effect. Do not repeat it: check first whether it did.${hold} ` +
    `A person can settle it with \`capmesh review\` as ${id}. ${cause}`;
  return fault("outcome_unknown", message.trim(), {
    id,
    delivery: "unknown",
    attempts: last?.attempts ?? [],
    detail: last?.detail,
  });
}
