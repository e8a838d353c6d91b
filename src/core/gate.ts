import type { Origin } from "./call.js";
import type { Caller } from "./caller.js";
import type { JsonObject } from "./json.js";

export class Refusal {
  readonly status: 401 | 403 | 503;
  readonly message: string;
  /** Whether credentials were given at all, which decides the words of the challenge. */
  readonly isInvalid: boolean;

  constructor(status: Refusal["status"], message: string, isInvalid = false) {
    this.status = status;
    this.message = message;
    this.isInvalid = isInvalid;
  }
}

/** Tells who is calling. */
export interface Gate {
  /** No callers are configured, so everyone is `local`. Such a gate must be reachable from this machine alone. */
  readonly isOpen: boolean;
  /** By the value of an `Authorization` header. Never rejects. */
  admit(authorization: string | undefined, origin: Origin): Caller | Refusal | Promise<Caller | Refusal>;
  /** RFC 9728 metadata for the MCP endpoint at this URL, if tokens of an issuer are taken. */
  metadata(url: string): (JsonObject & { readonly resource: string }) | undefined;
}

export function bearerOf(authorization: string | undefined): string | undefined {
  return authorization !== undefined && /^Bearer /i.test(authorization) ? authorization.slice(7).trim() : undefined;
}
