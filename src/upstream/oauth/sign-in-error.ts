import type { Fault } from "../../core/outcome.js";
import { unreachable } from "../faults.js";

/** How long the requests of one step of a sign-in may take together. */
export const FLOW_LIMIT_MS = 20_000;

/** A TypeError, because the SDK's discovery takes any other exception for a document that is merely missing. */
export class SignInError extends TypeError {
  readonly fault: Fault;
  /** The OAuth error code, if the authorization server gave one. */
  readonly refusal: string | undefined;

  constructor(reason: string, { detail, refusal }: { detail?: string; refusal?: string } = {}) {
    super(reason);
    this.fault = unreachable(`The sign-in failed. ${reason}`, { step: "login", detail });
    this.refusal = refusal;
  }
}
