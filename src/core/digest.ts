import { hash } from "node:crypto";
import { stringify } from "safe-stable-stringify";

/** JSON with sorted keys (RFC 8785), and every digit of a bigint. Equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return stringify(value) ?? "null";
}

/** The SHA-256 of a value's canonical JSON, in hex. */
export function digest(value: unknown): string {
  return hash("sha256", canonicalJson(value));
}
