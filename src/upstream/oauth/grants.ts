import type { OAuthClientInformationMixed, OAuthDiscoveryState } from "@modelcontextprotocol/client";
import { type Caller, LOCAL } from "../../core/caller.js";
import { digest } from "../../core/digest.js";
import type { OAuthSettings, UrlEndpoint } from "../../core/settings.js";
import type { Store, Table } from "../../core/store.js";

export type OAuthEndpoint = UrlEndpoint & { readonly oauth: OAuthSettings };

export interface Tokens {
  readonly access: string;
  readonly refresh?: string;
  /** Milliseconds since 1970. */
  readonly expiresAt?: number;
}

/** What one sign-in gave, with all that it takes to refresh it. */
export interface Grant {
  /** Absent once the authorization server has refused to refresh them. */
  readonly tokens?: Tokens;
  readonly issuer: string;
  readonly discovery: OAuthDiscoveryState;
  /** The client that capmesh registered. One that the config names is not stored. */
  readonly client?: OAuthClientInformationMixed;
  readonly resource?: string;
  /** What was asked for. */
  readonly scope?: string;
  /** What the server has found missing since. */
  readonly missingScope?: string;
}

/** What is known of a server that signs callers in. */
export interface Terms {
  /** These two are from its last 401. */
  readonly resourceMetadataUrl?: string;
  readonly scope?: string;
  /** The authorization server that first accepted the config's client. No other is sent its credentials. */
  readonly issuer?: string;
}

export function scopeUnion(...scopes: (string | undefined)[]): string | undefined {
  return [...new Set(scopes.flatMap((scope) => scope?.match(/\S+/g) ?? []))].join(" ") || undefined;
}

/** One replica's sign-ins in the store. They are bound to its address and its client: a change of either finds none. */
export class Grants {
  readonly #grants: Table<Grant>;
  readonly #terms: Table<Terms>;
  readonly #key: string;
  /** Whether one identity stands for all callers. */
  readonly isShared: boolean;
  readonly isMachine: boolean;

  constructor(server: string, { url, socket, oauth }: OAuthEndpoint, store: Store) {
    this.isMachine = oauth.grant === "client_credentials";
    this.isShared = this.isMachine || oauth.shared === true;
    this.#grants = store.table("oauth-grants");
    this.#terms = store.table("oauth-terms");
    this.#key = digest([server, url, socket, oauth.clientId, this.isMachine && [oauth.scope]]);
  }

  /** The id of the caller whose sign-in this caller uses. */
  ownerOf(caller: Caller): string {
    return this.isShared ? LOCAL.id : caller.id;
  }

  keyOf(owner: string): string {
    return `${this.#key}:${owner}`;
  }

  get(owner: string): Promise<Grant | undefined> {
    return this.#grants.get(this.keyOf(owner));
  }

  async put(owner: string, grant: Grant): Promise<void> {
    await this.amendTerms({ issuer: grant.issuer });
    await this.#grants.update(this.keyOf(owner), () => ({ value: grant }));
  }

  /** Changes the grant, if there is one and `change` gives something for it. */
  async amend(owner: string, change: (grant: Grant) => Partial<Grant> | undefined): Promise<void> {
    await this.#grants.update(this.keyOf(owner), (grant) => {
      const changes = grant && change(grant);
      return changes && { value: { ...grant, ...changes } };
    });
  }

  terms(): Promise<Terms | undefined> {
    return this.#terms.get(this.#key);
  }

  async amendTerms(changes: Terms): Promise<void> {
    // A server that waits for a login repeats its terms every few seconds, which is not worth a write.
    const known = await this.terms();
    if (known && digest(known) === digest({ ...known, ...changes })) return;
    await this.#terms.update(this.#key, (terms) => ({ value: { ...terms, ...changes } }));
  }
}
