import type { RpcError } from "./messages.js";
import type { Attempt, Delivery, Fault, FaultCode } from "./outcome.js";

/** A fault, as the library throws it. */
export class MeshError extends Error {
  override readonly name = "MeshError";
  readonly code: FaultCode;
  readonly delivery: Delivery;
  readonly attempts: readonly Attempt[];
  /** The server's JSON-RPC error, for `upstream_error`. */
  readonly error: RpcError | undefined;
  readonly retryAfterMs: number | undefined;
  /** For `approval_required` and `outcome_unknown`: the id in the review. */
  readonly id: string | undefined;
  readonly #fault: Fault;

  constructor(fault: Fault) {
    super(fault.detail ? `${fault.message}\n${fault.detail}` : fault.message);
    this.code = fault.code;
    this.delivery = fault.delivery;
    this.attempts = fault.attempts;
    this.error = fault.error;
    this.retryAfterMs = fault.retryAfterMs;
    this.id = fault.id;
    this.#fault = fault;
  }

  /** The fault as a value. Its `message` leaves out what is for the operator alone, such as a server's stderr. */
  get fault(): Fault {
    return this.#fault;
  }
}

/** The config or the command line is wrong. The message says where, and how to mend it. */
export class ConfigError extends Error {
  override readonly name = "ConfigError";
}
