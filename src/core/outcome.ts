import type { JsonObject } from "./json.js";
import type { Question, RpcError } from "./messages.js";

/** How a call ended. Expected failures are values: only an entry point turns one into an exception or a wire error. */
export type Outcome = Result | InputRequest | TaskStart | Fault;

interface Attempted {
  readonly attempts: readonly Attempt[];
}

export interface Result extends Attempted {
  readonly kind: "result";
  /** As the server sent it, less the fields that speak only of the last hop. A tool's own error is a result too. */
  readonly result: Readonly<JsonObject>;
}

/** The server needs answers. The call goes on when it is repeated with `inputResponses` and this `requestState`. */
export interface InputRequest extends Attempted {
  readonly kind: "input";
  readonly questions: Readonly<Record<string, Question>>;
  readonly state: string | undefined;
}

/** The server goes on in the background; `tasks/get` tells how far it is. */
export interface TaskStart extends Attempted {
  readonly kind: "task";
  readonly task: Readonly<JsonObject> & { readonly taskId: string };
}

export interface Fault extends Attempted {
  readonly kind: "fault";
  readonly code: FaultCode;
  readonly delivery: Delivery;
  /** Names the cause and the mend. Any caller may read it. */
  readonly message: string;
  /** For the operator alone, such as the tail of a child's stderr. It never goes over the wire. */
  readonly detail?: string;
  /** The JSON-RPC error behind the fault. */
  readonly error?: RpcError;
  readonly retryAfterMs?: number;
  /** Under which a person finds it in the review: an approval, or an unknown outcome. */
  readonly id?: string;
  /** Where reaching the server failed. */
  readonly step?: Step;
  /** The HTTP status with which the server refused. */
  readonly status?: number;
  /** Whether another capmesh hop reported it. That hop is then in good health, whatever is wrong behind it. */
  readonly isRelayed?: boolean;
  /** The ledger that the server keeps, where it refused a write that was meant for another. */
  readonly ledger?: string;
  /** The contract changed after the call was checked against it, so the call has to be checked again. */
  readonly isOutdated?: boolean;
}

export const FAULT_CODES = [
  "not_found",
  "invalid_arguments",
  "denied",
  "approval_required",
  "rate_limited",
  "too_large",
  "unavailable",
  "timeout",
  "cancelled",
  "outcome_unknown",
  "key_conflict",
  "contract_changed",
  "contract_mismatch",
  "upstream_error",
] as const;

export type FaultCode = (typeof FAULT_CODES)[number];

/** How far an attempt got. When in doubt it is `unknown`. */
export type Delivery = "unsent" | "unknown" | "answered";

export type Step = "config" | "spawn" | "dns" | "tcp" | "tls" | "login" | "handshake" | "contract";

export interface Attempt {
  /** The replica that was tried. */
  readonly provider: string;
  readonly delivery: Delivery;
  /** Why it failed, if it did. */
  readonly cause?: string;
}

export const NO_ATTEMPTS: readonly Attempt[] = Object.freeze([]);

export function resultOf(result: Readonly<JsonObject>): Result {
  return { kind: "result", result, attempts: NO_ATTEMPTS };
}

export type FaultDetails = Partial<Omit<Fault, "kind" | "code" | "message">>;

/** A fault that is `unsent` unless the details say otherwise. */
export function fault(code: FaultCode, message: string, details?: FaultDetails): Fault {
  return { kind: "fault", code, delivery: "unsent", message, attempts: NO_ATTEMPTS, ...details };
}

export function cancelled(delivery: Delivery): Fault {
  return fault("cancelled", "The caller cancelled the call.", { delivery });
}

/** The server's answer was a JSON-RPC error. */
export function errorOf(error: RpcError): Fault {
  return fault("upstream_error", `${error.message} (error ${error.code})`, { delivery: "answered", error });
}

export function missingCapability(requiredCapabilities: JsonObject): Fault {
  const message = `This call needs a client that declares ${JSON.stringify(requiredCapabilities)}`;
  return errorOf({ code: -32021, message, data: { requiredCapabilities } });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether the provider could not serve the call, so that another might. Any other fault would come again there. */
export function isOutage({ code, delivery }: Fault): boolean {
  return delivery !== "answered" && (code === "unavailable" || code === "timeout" || code === "rate_limited");
}
