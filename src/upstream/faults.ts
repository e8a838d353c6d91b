import bytes from "bytes";
import { type Fault, type FaultDetails, fault } from "../core/outcome.js";

/** The server could not be reached, or fell silent on the way. */
export function unreachable(message: string, details?: FaultDetails): Fault {
  return fault("unavailable", message, details);
}

export const CLOSED = unreachable("The connection was closed.", { step: "config" });

export function replyTooLarge(maxBytes: number): Fault {
  const message = `The reply is over the limit of ${bytes(maxBytes)}. Ask for less, or raise \`maxResultSize\`.`;
  return fault("too_large", message, { delivery: "answered" });
}

/** The server refused the request because it does not know the session. A new handshake mends that. */
export function isSessionLost(cause: Fault): boolean {
  return cause.step === "handshake" && cause.delivery === "unsent";
}

/** Keeps the values of variables out of a fault, where a URL, a command or the server itself repeated one. */
export function redacted(cause: Fault, secrets: readonly string[]): Fault {
  if (secrets.length === 0) return cause;
  return { ...cause, message: redact(cause.message, secrets), detail: cause.detail && redact(cause.detail, secrets) };
}

export function redact(text: string, secrets: readonly string[]): string {
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, "***"), text);
}
