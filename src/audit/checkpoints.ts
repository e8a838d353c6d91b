import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject, sign, verify } from "node:crypto";
import { FORMAT_VERSION } from "../core/audit-store.js";
import { ConfigError } from "../core/errors.js";
import { isObject } from "../core/json.js";
import type { Store, Table } from "../core/store.js";
import type { DatedHead } from "./line.js";

/** A signed statement that a chain had reached this record. Kept elsewhere, it shows any later change before it. */
export interface Checkpoint extends DatedHead {
  readonly v: number;
  /** When it was signed. */
  readonly time: string;
  /** The 32 bytes of an Ed25519 key, in base64url. */
  readonly public_key: string;
  readonly signature: string;
}

/** The newest checkpoint of each writer. */
export function storedCheckpoints(store: Store): Table<Checkpoint> {
  return store.table("audit-checkpoints");
}

/** The configured key, or the one that is made at first use and shared by all who share the store. */
export async function signingKey(store: Store, configured: string | undefined): Promise<KeyObject> {
  const made = () => ({
    value: generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).toString(),
  });
  const pem =
    configured ?? (await store.table<string>("secrets").update("audit", (known) => (known ? undefined : made())));
  return createPrivateKey(pem as string);
}

/** @throws ConfigError unless the text is an Ed25519 private key. */
export function checkSigningKey(pem: string): void {
  let type: string | undefined;
  try {
    type = createPrivateKey(pem).asymmetricKeyType;
  } catch {
    type = undefined;
  }
  if (type !== "ed25519") throw new ConfigError("Expected an Ed25519 private key: openssl genpkey -algorithm ed25519");
}

export function publicKeyOf(key: KeyObject): string {
  return createPublicKey(key).export({ format: "jwk" }).x as string;
}

export function checkpointOf({ writer, seq, hash, end_time }: DatedHead, now: number, key: KeyObject): Checkpoint {
  const stated = { v: FORMAT_VERSION, writer, seq, hash, end_time, time: new Date(now).toISOString() };
  return {
    ...stated,
    public_key: publicKeyOf(key),
    signature: sign(null, signedBytes(stated), key).toString("base64url"),
  };
}

export function isGenuine(value: unknown): value is Checkpoint {
  if (!isObject(value)) return false;
  const checkpoint = value as unknown as Checkpoint;
  try {
    const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x: checkpoint.public_key }, format: "jwk" });
    return verify(null, signedBytes(checkpoint), key, Buffer.from(checkpoint.signature, "base64url"));
  } catch {
    return false;
  }
}

function signedBytes({ v, writer, seq, hash, end_time, time }: Omit<Checkpoint, "public_key" | "signature">): Buffer {
  return Buffer.from(JSON.stringify(["capmesh audit checkpoint", v, writer, seq, hash, end_time, time]));
}
