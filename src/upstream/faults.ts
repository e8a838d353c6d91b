import bytes from "bytes";
import { isObject, mapValues } from "../core/json.js";
import type { RpcError } from "../core/messages.js";
import { type Fault, type FaultDetails, fault, type Outcome } from "../core/outcome.js";

/** The server could not be reached, or fell silent on the way. */
export function unreachable(message: string, details?: FaultDetails): Fault {
  return fault("unavailable", message, details);
}

export const CLOSED = unreachable("The connection was closed.", { step: "config" });

export function replyTooLarge(maxBytes: number): Fault {
  const message = `The reply is over the limit of ${bytes(maxBytes)}. Ask for less, or raise \`maxResultSize\`.`;
  return fault("too_large", message, { delivery: "answered" });
}

/** The server refused the request as it does when it does not know the session. A new handshake mends that. */
export function isSessionLost(outcome: Outcome): boolean {
  return outcome.kind === "fault" && outcome.step === "handshake" && outcome.delivery === "unsent";
}

/** The server refused this request and takes others, so the refusal may be the tool's own, from after its work began. */
export function refusedAlone(refusal: Fault): Fault {
  if (refusal.status === undefined) return refusal;
  const message = `The server takes other requests, and answered this one with HTTP ${refusal.status}.`;
  return { ...refusal, message, delivery: "unknown", step: undefined };
}

/** The request failed on the way to the server, which says more about the server than about the request. */
export function isOutOfReach({ delivery, step, status }: Fault): boolean {
  return delivery === "unsent" && step !== undefined && status === undefined;
}

/** Keeps the values of variables out of a fault, where a URL, a command or the server itself repeated one. */
export function redacted(cause: Fault, secrets: readonly string[]): Fault {
  if (secrets.length === 0) return cause;
  const { message, detail, error } = cause;
  return {
    ...cause,
    message: redact(message, secrets),
    detail: detail && redact(detail, secrets),
    error: error && (redactedJson(error, secrets) as RpcError),
  };
}

export function redact(text: string, secrets: readonly string[]): string {
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, "***"), text);
}

function redactedJson(value: unknown, secrets: readonly string[]): unknown {
  if (typeof value === "string") return redact(value, secrets);
  if (Array.isArray(value)) return value.map((item) => redactedJson(item, secrets));
  return isObject(value) ? mapValues(value, (item) => redactedJson(item, secrets)) : value;
}
