import type { Timer } from "../core/clock.js";
import { Refusal } from "../core/gate.js";
import type { Admitted } from "./admission.js";
import type { ListenerOptions } from "./listener.js";

const RECHECK_MS = 1000;

/**
 * A stream shows its credentials once, and can stay open for days. This calls `revoked` when they no longer stand for
 * the same caller: the key was withdrawn, or the token has expired. Returns the function that stops watching.
 */
export function watchCredentials(
  { service, clock }: ListenerOptions,
  authorization: string | undefined,
  { caller, origin }: Admitted,
  revoked: () => void,
): () => void {
  let timer: Timer | undefined;
  const check = async () => {
    const verdict = await service.gate.admit(authorization, origin);
    if (!timer) return;
    // An issuer that does not answer has revoked nothing.
    const stands = verdict instanceof Refusal ? verdict.status === 503 : verdict.id === caller.id;
    if (stands) timer = clock.later(RECHECK_MS, check);
    else revoked();
  };
  timer = clock.later(RECHECK_MS, check);
  return () => {
    timer?.cancel();
    timer = undefined;
  };
}
