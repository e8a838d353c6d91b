import type { Call } from "../../core/call.js";
import type { Layer } from "../../core/handler.js";
import type { Fault, Outcome } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { LedgerSettings } from "../../core/settings.js";
import { asOf, identityOf, isFromOtherMesh, replayed } from "./entries.js";
import { outcomeUnknown } from "./faults.js";

const REFUSALS_BEFORE_LEDGER: readonly string[] = ["unavailable", "invalid_arguments", "contract_changed"];

/**
 * A repeated key can be refused before it reaches the ledger: its server has been down since a restart, or its contract
 * has changed. That refusal says "unsent", and the caller would redo the write elsewhere. This layer asks the ledger.
 */
export function recall({ store, clock }: Runtime, settings: LedgerSettings, nameOf: (call: Call) => string): Layer {
  const lookUp = (call: Call, refusal: Fault) =>
    store.ledger.transact((rows): Outcome => {
      const now = clock.now();
      const identity = identityOf(call, nameOf(call));
      const stored = rows.get(identity.id);
      if (!stored || stored.state === "free" || isFromOtherMesh(stored, settings)) return refusal;
      const entry = asOf(stored, rows, now, settings.holdMs);
      const isSame = entry.fingerprint === identity.fingerprint;
      if (isSame && entry.state === "done" && entry.outcome) return replayed(entry.outcome);
      if (isSame && entry.state === "unknown") return outcomeUnknown(entry, now);
      return { ...refusal, delivery: "unknown", message: `${refusal.message} A write with this key was sent before.` };
    });

  return (inner) => (call) => {
    if (typeof call.key !== "string" || call.method !== "tools/call") return inner(call);
    return inner(call).then((outcome) =>
      outcome.kind === "fault" &&
      outcome.delivery === "unsent" &&
      outcome.attempts.length === 0 &&
      REFUSALS_BEFORE_LEDGER.includes(outcome.code)
        ? lookUp(call, outcome).catch(() => outcome)
        : outcome,
    );
  };
}
