import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { writeFileSync } from "node:fs";
import { bearerOf } from "../core/gate.js";
import type { Store } from "../core/store.js";
import { privateFile } from "../store/state-folder.js";

/** Whether the value of an `Authorization` header carries the token. */
export type TokenCheck = (authorization: string | undefined) => boolean;

export interface TokenSource {
  readonly store: Store;
  readonly state: string;
  /** A caller's key opens nothing of the operator's, even where the two were given the same value. */
  isCallersKey(secret: string): boolean;
}

export function variableOf(purpose: "admin" | "metrics"): string | undefined {
  return process.env[`CAPMESH_${purpose.toUpperCase()}_TOKEN`]?.trim() || undefined;
}

/** The token from the environment, or one that is made at the first start and shared by all who share the state. */
export async function operatorToken(
  purpose: "admin" | "metrics",
  { store, state, isCallersKey }: TokenSource,
): Promise<TokenCheck> {
  const configured = variableOf(purpose);
  const made = (known?: string) => (known ? undefined : { value: randomBytes(24).toString("base64url") });
  const token = configured ?? ((await store.table<string>("secrets").update(purpose, made)) as string);
  // In a file for the operator to read, rather than in the output, which ends up in logs.
  if (!configured && state !== "memory") writeFileSync(privateFile(state, `${purpose}-token`), `${token}\n`);
  const expected = hash("sha256", token, "buffer");
  return (authorization) =>
    timingSafeEqual(hash("sha256", bearerOf(authorization) ?? "", "buffer"), expected) && !isCallersKey(token);
}
