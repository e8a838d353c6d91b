import { createRemoteJWKSet, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import type { Clock } from "../core/clock.js";
import { asObject } from "../core/json.js";
import type { OidcSettings } from "../core/settings.js";

const FETCH_MS = 5000;
/** How soon the keys are fetched again for a token that names an unknown one. Anyone can send such a token. */
const COOL_DOWN_MS = 5000;

export type Claims = JWTPayload & { readonly sub: string; readonly exp: number };

/** Checks tokens against the keys that one issuer publishes. */
export class TokenVerifier {
  readonly #settings: OidcSettings;
  readonly #clock: Clock;
  #keys: Promise<JWTVerifyGetKey> | undefined;

  constructor(settings: OidcSettings, clock: Clock) {
    this.#settings = settings;
    this.#clock = clock;
  }

  /**
   * The claims, or the reason why the token is not valid.
   * @throws if the issuer's keys cannot be had, which is no fault of the token's.
   */
  async verify(token: string): Promise<Claims | string> {
    const { issuer, audience } = this.#settings;
    const currentDate = new Date(this.#clock.now());
    try {
      const keyFor: JWTVerifyGetKey = async (header, input) => (await this.#keySet())(header, input);
      const { payload } = await jwtVerify(token, keyFor, {
        issuer,
        audience,
        currentDate,
        requiredClaims: ["exp", "sub"],
      });
      return typeof payload.sub === "string" && payload.sub !== "" ? (payload as Claims) : "it names no subject";
    } catch (error) {
      if (error instanceof errors.JWTExpired) return "it has expired";
      if (error instanceof errors.JWTClaimValidationFailed) return `its \`${error.claim}\` is wrong or missing`;
      const isTokens = [
        errors.JWSSignatureVerificationFailed,
        errors.JWKSNoMatchingKey,
        errors.JWKSMultipleMatchingKeys,
        errors.JWSInvalid,
        errors.JWTInvalid,
        errors.JOSENotSupported,
      ];
      if (isTokens.some((kind) => error instanceof kind)) return "the issuer has not signed it";
      throw error;
    }
  }

  #keySet(): Promise<JWTVerifyGetKey> {
    this.#keys ??= this.#findKeys().then(
      (url) => createRemoteJWKSet(new URL(url), { timeoutDuration: FETCH_MS, cooldownDuration: COOL_DOWN_MS }),
      (error) => {
        this.#clock.later(COOL_DOWN_MS / 5, () => {
          this.#keys = undefined;
        });
        throw error;
      },
    );
    return this.#keys;
  }

  async #findKeys(): Promise<string> {
    const { issuer, jwksUri } = this.#settings;
    if (jwksUri) return jwksUri;
    const url = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
    const response = await fetch(url, { signal: AbortSignal.timeout(FETCH_MS) });
    const metadata = asObject(response.ok && (await response.json()));
    if (metadata.issuer !== issuer || typeof metadata.jwks_uri !== "string") {
      throw new Error(
        `${url} does not give the keys of this very issuer. Check \`oidc.issuer\`, or set \`oidc.jwksUri\``,
      );
    }
    return metadata.jwks_uri;
  }
}
