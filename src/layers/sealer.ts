import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import type { Store } from "../core/store.js";

const SIGNATURE_BYTES = 18;

/** Signs small values that a client carries for us. Every process that shares the store can open them. */
export class Sealer {
  readonly #store: Store;
  #key: Buffer | undefined;

  constructor(store: Store) {
    this.#store = store;
  }

  /** The seal opens only for the same `boundTo`, which it does not contain. */
  async seal(value: unknown, boundTo: string): Promise<string> {
    const payload = Buffer.from(JSON.stringify(value)).toString("base64url");
    return `${payload}.${await this.#sign(payload, boundTo)}`;
  }

  async open<Value>(sealed: string, boundTo: string): Promise<Value | undefined> {
    const payload = sealed.slice(0, Math.max(0, sealed.indexOf(".")));
    const given = Buffer.from(sealed);
    const expected = Buffer.from(`${payload}.${await this.#sign(payload, boundTo)}`);
    if (given.length !== expected.length || !timingSafeEqual(given, expected)) return undefined;
    return JSON.parse(Buffer.from(payload, "base64url").toString());
  }

  async #sign(payload: string, boundTo: string): Promise<string> {
    if (!this.#key) {
      const secrets = this.#store.table<string>("secrets");
      const stored = await secrets.update("seal", (key) =>
        key ? undefined : { value: randomBytes(32).toString("hex") },
      );
      this.#key = Buffer.from(stored as string, "hex");
    }
    const signature = createHmac("sha256", this.#key).update(`${payload}.${boundTo}`).digest();
    return signature.toString("base64url", 0, SIGNATURE_BYTES);
  }
}
