import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Origin } from "../core/call.js";
import { type Caller, LOCAL } from "../core/caller.js";
import { bearerOf, type Gate, Refusal } from "../core/gate.js";
import { asObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { AccessSettings, OidcSettings } from "../core/settings.js";
import type { Claims, TokenVerifier } from "./token-verifier.js";

/** How long a token's verdict is kept at most, so that a key which the issuer withdraws soon stops counting. */
const VERDICT_MS = 60_000;

const NO_CREDENTIALS = new Refusal(401, "Send an API key or a token in the Authorization header");
const UNKNOWN_KEY = new Refusal(401, "The key is not known", true);

/** Tells who is calling by an API key, or by a token of the configured issuer. It is replaced when the config changes. */
export class Gatekeeper implements Gate {
  readonly isOpen: boolean;
  readonly #settings: AccessSettings;
  readonly #runtime: Runtime;
  readonly #onRefusal: (origin: Origin, reason: string) => void;
  /** By hash, so that the time of a lookup says nothing about a key. */
  readonly #byKeyHash = new Map<string, Caller>();
  readonly #byTokenHash = new LRUCache<string, { caller: Caller; until: number }>({
    maxSize: 10_000,
    sizeCalculation: () => 1,
  });
  #verifier: Promise<TokenVerifier> | undefined;

  constructor(settings: AccessSettings, runtime: Runtime, onRefusal: (origin: Origin, reason: string) => void) {
    this.isOpen = settings.callers === undefined;
    this.#settings = settings;
    this.#runtime = runtime;
    this.#onRefusal = onRefusal;
    for (const [id, { keyHashes }] of Object.entries(settings.callers ?? {})) {
      for (const keyHash of keyHashes) this.#byKeyHash.set(keyHash, { id, role: id });
    }
  }

  admit(authorization: string | undefined, origin: Origin): Caller | Refusal | Promise<Caller | Refusal> {
    if (this.isOpen) return LOCAL;
    const secret = bearerOf(authorization) ?? basicPasswordOf(authorization);
    if (!secret) return this.#refuse(NO_CREDENTIALS, origin);
    const secretHash = hash("sha256", secret);
    const known = this.#byKeyHash.get(secretHash);
    if (known) return known;
    const { oidc } = this.#settings;
    if (!oidc || secret.split(".").length !== 3) return this.#refuse(UNKNOWN_KEY, origin);
    const verdict = this.#byTokenHash.get(secretHash);
    if (verdict && verdict.until > this.#runtime.clock.now()) return verdict.caller;
    return this.#verify(secret, secretHash, oidc).then((end) =>
      end instanceof Refusal ? this.#refuse(end, origin) : end,
    );
  }

  isCallersKey(secret: string): boolean {
    return this.#byKeyHash.has(hash("sha256", secret));
  }

  metadata(url: string) {
    const { oidc } = this.#settings;
    if (!oidc) return undefined;
    const resource = oidc.resource ?? (/^https?:\/\//.test(oidc.audience) ? oidc.audience : url);
    return {
      resource,
      authorization_servers: [oidc.issuer],
      bearer_methods_supported: ["header"],
      scopes_supported: oidc.scopes,
    };
  }

  async #verify(token: string, tokenHash: string, oidc: OidcSettings): Promise<Caller | Refusal> {
    const { clock, logger } = this.#runtime;
    let claims: Claims | string;
    try {
      this.#verifier ??= import("./token-verifier.js").then(({ TokenVerifier }) => new TokenVerifier(oidc, clock));
      claims = await (await this.#verifier).verify(token);
    } catch (error) {
      logger.warn({ issuer: oidc.issuer }, `A token cannot be checked: ${messageOf(error)}.`);
      return new Refusal(503, "The token cannot be checked now, since its issuer does not answer");
    }
    if (typeof claims === "string") return new Refusal(401, `The token is not valid: ${claims}`, true);
    const holds = ([name, wanted]: [string, string]) => valuesOf(claims, name).includes(wanted);
    const [role] =
      Object.entries(this.#settings.callers ?? {}).find(
        ([, role]) => role.claims && Object.entries(role.claims).every(holds),
      ) ?? [];
    if (role === undefined) return new Refusal(403, "The token is valid, but its claims match no caller");
    const caller = { id: `${oidc.issuer}#${claims.sub}`, role };
    this.#byTokenHash.set(tokenHash, { caller, until: Math.min(claims.exp * 1000, clock.now() + VERDICT_MS) });
    return caller;
  }

  #refuse(refusal: Refusal, origin: Origin): Refusal {
    this.#onRefusal(origin, refusal.message);
    return refusal;
  }
}

function basicPasswordOf(authorization: string | undefined): string | undefined {
  if (authorization === undefined || !/^Basic /i.test(authorization)) return undefined;
  const login = Buffer.from(authorization.slice(6), "base64").toString();
  return login.includes(":") ? login.slice(login.indexOf(":") + 1) : undefined;
}

/** A name with dots is a claim of that very name, such as a URL, or else a path, as in `realm_access.roles`. */
function valuesOf(claims: Claims, name: string): string[] {
  const value = claims[name] ?? name.split(".").reduce<unknown>((node, key) => asObject(node)[key], claims);
  const values = typeof value === "string" && (name === "scope" || name === "scp") ? value.split(" ") : [value].flat();
  return values.filter((each) => ["string", "number", "boolean"].includes(typeof each)).map(String);
}
