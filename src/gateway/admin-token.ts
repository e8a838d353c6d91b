import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { writeFileSync } from "node:fs";
import type { Store } from "../core/store.js";
import { privateFile } from "../store/state-folder.js";

export interface AdminToken {
  matches(given: string): boolean;
}

/** CAPMESH_ADMIN_TOKEN, or one that is made at the first start and shared by all who share the state. */
export async function adminTokenOf(store: Store, state: string): Promise<AdminToken> {
  const { CAPMESH_ADMIN_TOKEN: configured } = process.env;
  const made = (known?: string) => (known ? undefined : { value: randomBytes(24).toString("base64url") });
  const token = configured?.trim() || ((await store.table<string>("secrets").update("admin", made)) as string);
  // In a file for the operator to read, rather than in the output, which ends up in logs.
  if (!configured && state !== "memory") writeFileSync(privateFile(state, "admin-token"), `${token}\n`);
  const expected = hash("sha256", token, "buffer");
  return { matches: (given) => timingSafeEqual(hash("sha256", given, "buffer"), expected) };
}
