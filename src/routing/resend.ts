// Where a call may be sent again, given how far its attempts got.
import { type Call, isTaskMethod, isWrite } from "../core/call.js";
import type { Provider } from "../core/capability.js";
import type { Fault } from "../core/outcome.js";

/** An attempt that did not get an answer. */
export interface Failure {
  readonly provider: Provider;
  /** The ledger that the attempt named. */
  readonly ledger: string | undefined;
  readonly cause: Fault;
  readonly at: number;
}

/** The providers to which the call may go next, after these failures. */
export function permittedProviders(call: Call, failures: readonly Failure[]): readonly Provider[] {
  const providers = holdersOf(call);
  const doubt = doubtOf(call, failures);
  if (!doubt) return providers;
  // The write may have had its effect. Only the ledger that it was sent to knows, and gives the result if it has.
  return doubt.ledger === undefined ? [] : providers.filter(({ replica }) => replica.ledger === doubt.ledger);
}

/** Where a write may already have arrived. A later attempt that was not sent does not undo that. */
export function doubtOf(call: Call, failures: readonly Failure[]): { readonly ledger: string | undefined } | undefined {
  if (!isWrite(call)) return undefined;
  return call.claim?.isRepeat ? call.claim : failures.find(({ cause }) => cause.delivery === "unknown");
}

/** A later round goes to the replica that asked. A task is also known to the replicas that share that one's store. */
function holdersOf({ target, pin, method }: Call): readonly Provider[] {
  const providers = target?.providers ?? [];
  if (pin === undefined) return providers;
  const pinned = providers.filter(({ replica }) => replica.id === pin);
  const ledger = isTaskMethod(method) ? pinned[0]?.replica.ledger : undefined;
  return ledger === undefined ? pinned : providers.filter(({ replica }) => replica.ledger === ledger);
}

/** Whether some provider keeps the ledger that a write of unknown outcome was sent to, and so can tell what became of it. */
export function canAskAgain({ ledger }: { readonly ledger?: string }, call: Call): boolean {
  return (
    ledger !== undefined && holdersOf({ ...call, pin: undefined }).some(({ replica }) => replica.ledger === ledger)
  );
}
