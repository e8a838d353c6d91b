import type { Call } from "../../core/call.js";
import type { Cancellation } from "../../core/cancellation.js";
import type { Layer } from "../../core/handler.js";
import type { Fault, FaultCode, Outcome } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { LedgerSettings } from "../../core/settings.js";
import { asOf, type Identity, identityOf, isFromOtherMesh, replayed } from "./entries.js";
import { outcomeUnknown } from "./faults.js";

/** Not `denied` or `not_found`: a caller who may no longer use a tool gets none of its results. */
const RECALLED_AFTER: readonly FaultCode[] = ["unavailable", "invalid_arguments", "contract_changed"];

/**
 * A repeated key can be refused before it reaches the ledger: its server has been down since a restart, or its contract
 * has changed. That refusal says "unsent", and the caller would redo the write elsewhere. So the ledger is asked after all.
 */
export class Recall {
  readonly #runtime: Runtime;
  readonly #settings: LedgerSettings;
  /** Every copy of a call has the same `cancellation`, as far as the ledger. */
  readonly #arrived = new WeakSet<Cancellation>();

  constructor(runtime: Runtime, settings: LedgerSettings) {
    this.#runtime = runtime;
    this.#settings = settings;
  }

  /** For outside the layers that may refuse. `nameOf` gives the capability's name, where the call may have its alias. */
  layer(nameOf: (call: Call) => string): Layer {
    return (inner) => (call) => {
      if (typeof call.key !== "string" || call.method !== "tools/call") return inner(call);
      return inner(call).then((outcome) => {
        const isRefusal = outcome.kind === "fault" && RECALLED_AFTER.includes(outcome.code);
        if (!isRefusal || this.#arrived.has(call.cancellation)) return outcome;
        return this.#lookUp(identityOf(call, nameOf(call)), outcome).catch(() => outcome);
      });
    };
  }

  /** The call has reached the ledger, so whatever it ends with takes its entry into account. */
  noteArrival({ key, cancellation }: Call): void {
    if (key !== undefined) this.#arrived.add(cancellation);
  }

  #lookUp(identity: Identity, refusal: Fault): Promise<Outcome> {
    const { store, clock } = this.#runtime;
    return store.ledger.transact((rows): Outcome => {
      const now = clock.now();
      const stored = rows.get(identity.id);
      if (!stored || stored.state === "free" || isFromOtherMesh(stored, this.#settings)) return refusal;
      const entry = asOf(stored, rows, now, this.#settings.holdMs);
      const isSame = entry.fingerprint === identity.fingerprint;
      if (isSame && entry.state === "done" && entry.outcome) return replayed(entry.outcome);
      if (isSame && entry.state === "unknown") return outcomeUnknown(entry, now);
      return { ...refusal, delivery: "unknown", message: `${refusal.message} A write with this key was sent before.` };
    });
  }
}
