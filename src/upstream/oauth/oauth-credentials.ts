import { type Caller, LOCAL } from "../../core/caller.js";
import { type Fault, messageOf } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { UrlEndpoint } from "../../core/settings.js";
import { unreachable } from "../faults.js";
import {
  authorizationIn,
  type Challenge,
  type Credentials,
  configuredCredentials,
  type HeaderList,
} from "../http/credentials.js";
import { Grants, type OAuthEndpoint, scopeUnion } from "./grants.js";
import { HeaderCache } from "./header-cache.js";
import { Renewer } from "./renewer.js";

const BEARER = "Bearer ";

/** Whether the server may ask for a sign-in: that is not turned off, and the config gives it no Authorization header. */
export function maySignIn(endpoint: UrlEndpoint): endpoint is OAuthEndpoint {
  const fixed = typeof endpoint.headers === "function" ? { ...endpoint, headers: {} } : endpoint;
  return endpoint.oauth !== false && !authorizationIn(configuredCredentials(fixed).headers(LOCAL) as HeaderList);
}

export function credentialsFor(server: string, endpoint: UrlEndpoint, runtime: Runtime): Credentials {
  return maySignIn(endpoint) ? new OAuthCredentials(server, endpoint, runtime) : configuredCredentials(endpoint);
}

/** The config's headers, and the caller's access token once the server has asked for one. */
class OAuthCredentials implements Credentials {
  personal: boolean;
  readonly #server: string;
  readonly #runtime: Runtime;
  readonly #configured: Credentials;
  readonly #grants: Grants;
  readonly #renewer: Renewer;
  /** Holds whole lists where the config's headers are fixed, else only the token's header. */
  readonly #cache: HeaderCache;

  constructor(server: string, endpoint: OAuthEndpoint, runtime: Runtime) {
    this.#server = server;
    this.#runtime = runtime;
    this.#configured = configuredCredentials(endpoint);
    this.personal = this.#configured.personal;
    this.#grants = new Grants(server, endpoint, runtime.store);
    this.#renewer = new Renewer(endpoint, this.#grants, runtime);
    const fixed = this.personal ? [] : (this.#configured.headers(LOCAL) as HeaderList);
    this.#cache = new HeaderCache(runtime.clock, async (owner) => [...fixed, ...(await this.#tokenHeader(owner))]);
  }

  headers(caller: Caller): HeaderList | Promise<HeaderList> {
    return this.#configured.personal ? this.#withOwnHeaders(caller) : this.#cache.get(this.#grants.ownerOf(caller));
  }

  renew(caller: Caller, challenge: Challenge): Promise<Fault | undefined> {
    const details = { step: "login", status: challenge.status } as const;
    return this.#renew(caller, challenge).then(
      (cause) => cause && { ...cause, ...details },
      (error) => unreachable("Cannot get the caller's credentials.", { ...details, detail: messageOf(error) }),
    );
  }

  close(): Promise<void> {
    return this.#renewer.close();
  }

  async #withOwnHeaders(caller: Caller): Promise<HeaderList> {
    const own = await this.#configured.headers(caller);
    return authorizationIn(own) ? own : [...own, ...(await this.#cache.get(this.#grants.ownerOf(caller)))];
  }

  async #tokenHeader(owner: string): Promise<HeaderList> {
    if (!(await this.#grants.terms())) return [];
    this.personal ||= !this.#grants.isShared;
    let tokens = (await this.#grants.get(owner))?.tokens;
    if (tokens?.expiresAt !== undefined && tokens.expiresAt <= this.#runtime.clock.now()) {
      // If this fails, the server's refusal of the old token brings up the reason.
      await this.#renewer.replace(owner, tokens.access);
      tokens = (await this.#grants.get(owner))?.tokens;
    }
    return tokens ? ["authorization", BEARER + tokens.access] : [];
  }

  async #renew(caller: Caller, challenge: Challenge): Promise<Fault | undefined> {
    const { status, header, refused, cause, mayResend } = challenge;
    const bearer = header && /\bBearer\b.*/i.exec(header)?.[0];
    // Servers of the first revision with sign-in send a 401 with no challenge at all.
    const isForOAuth = status === 401 ? bearer || !header : bearer?.includes("insufficient_scope");
    if (!isForOAuth || authorizationIn(await this.#configured.headers(caller))) return cause;

    const owner = this.#grants.ownerOf(caller);
    const { scope, resourceMetadataUrl } = bearer ? (await import("./authorizer.js")).readChallenge(bearer) : {};
    const token = authorizationIn(refused)?.slice(BEARER.length);
    const lacksScope = status === 403 && token !== undefined;
    this.personal ||= !this.#grants.isShared;
    if (bearer && !lacksScope) await this.#grants.amendTerms({ resourceMetadataUrl, scope });
    if (lacksScope && !this.#grants.isMachine)
      await this.#grants.amend(owner, (grant) => ({ missingScope: scopeUnion(grant.missingScope, scope) }));

    const outcome = mayResend && (await this.#renewer.replace(owner, token, lacksScope ? (scope ?? "") : undefined));
    this.#cache.clear();
    if (outcome === true) return undefined;
    if (outcome) return outcome;
    const need = lacksScope ? `needs more access${scope ? ` (${scope})` : ""}` : "needs a login";
    return { ...cause, message: `\`${this.#server}\` ${need}: it answered ${status}. ${this.#mend(owner, !bearer)}` };
  }

  #mend(owner: string, mayWantKey: boolean): string {
    if (this.#grants.isMachine) return "Check what the authorization server grants to the client in `oauth`.";
    const words = ["capmesh", "login", this.#server, ...(owner === LOCAL.id ? [] : ["--as", owner])];
    return `Run \`${words.map(shellWord).join(" ")}\`${mayWantKey ? ", or check the credentials in its `headers`" : ""}.`;
  }
}

function shellWord(word: string): string {
  return /^[\w@.:/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
