// The SDK takes long to load, so this file is imported only when a server has asked for a sign-in.
import * as Sdk from "@modelcontextprotocol/client";
import type { Clock } from "../../core/clock.js";
import { messageOf } from "../../core/outcome.js";
import { excerpt } from "../../core/wording.js";
import { redact } from "../faults.js";
import { type Grant, type OAuthEndpoint, scopeUnion, type Terms, type Tokens } from "./grants.js";
import { oauthFetch, requireSafe } from "./oauth-fetch.js";
import { assertionOf, configuredClient, type Progress, providerOf, type Redirect } from "./provider.js";
import { FLOW_LIMIT_MS, SignInError } from "./sign-in-error.js";

/** A person's browser. */
export interface Browser extends Redirect {
  /** Resolves with the query that it comes back with. */
  visit(url: URL): Promise<URLSearchParams>;
}

export function readChallenge(header: string): Terms {
  const response = new Response(null, { headers: { "www-authenticate": header } });
  const { scope, resourceMetadataUrl } = Sdk.extractWWWAuthenticateParams(response);
  return { scope, resourceMetadataUrl: resourceMetadataUrl?.href };
}

/** The talk with one server's authorization server. Its methods throw only SignInError, with no secret in it. */
export class Authorizer {
  readonly #endpoint: OAuthEndpoint;
  readonly #clock: Clock;
  readonly #signal: AbortSignal | undefined;

  constructor(endpoint: OAuthEndpoint, clock: Clock, signal?: AbortSignal) {
    this.#endpoint = endpoint;
    this.#clock = clock;
    this.#signal = signal;
  }

  /** With no browser, the client signs in as itself. */
  async signIn(terms: Terms | undefined, moreScope: string | undefined, browser?: Browser): Promise<Grant> {
    const { url: serverUrl, oauth } = this.#endpoint;
    if (!browser && oauth.clientId === undefined) throw new SignInError("`client_credentials` needs `oauth.clientId`.");
    const issuer = oauth.issuer ?? (oauth.clientId === undefined ? undefined : terms?.issuer);
    const scope = scopeUnion(oauth.scope, terms?.scope, moreScope);
    const resourceMetadataUrl = terms?.resourceMetadataUrl ? new URL(terms.resourceMetadataUrl) : undefined;
    const progress: Progress = {};
    const advance = (reply?: { authorizationCode: string; iss: string | undefined }) =>
      this.#step([reply?.authorizationCode, progress.verifier, progress.client?.client_secret], (fetchFn) =>
        Sdk.auth(providerOf({ ...oauth, issuer }, progress, browser), {
          serverUrl,
          resourceMetadataUrl,
          scope,
          fetchFn,
          ...reply,
        }),
      );

    await advance();
    if (browser && progress.authorizationUrl) {
      requireSafe(progress.authorizationUrl, this.#endpoint);
      await advance(replyIn(await browser.visit(progress.authorizationUrl), progress));
    }
    const { tokens, discovery, client, resource, ...asked } = progress as Required<Progress>;
    return { tokens: this.#tokensOf(tokens), issuer: asked.issuer, scope: asked.scope, discovery, client, resource };
  }

  /** Resolves with nothing if the grant is over. It goes to the authorization server that gave it, whatever the server now names. */
  async refresh(
    { discovery, client, issuer, resource, tokens }: Grant,
    refreshToken: string,
  ): Promise<Tokens | undefined> {
    const { oauth } = this.#endpoint;
    try {
      const renewed = await this.#step([refreshToken, tokens?.access, client?.client_secret], (fetchFn) =>
        Sdk.refreshAuthorization(discovery.authorizationServerUrl, {
          metadata: discovery.authorizationServerMetadata,
          clientInformation: configuredClient(oauth, issuer) ?? (client as Sdk.OAuthClientInformationMixed),
          addClientAuthentication: assertionOf(oauth),
          refreshToken,
          resource,
          fetchFn,
        }),
      );
      return this.#tokensOf({ ...renewed, refresh_token: renewed.refresh_token || refreshToken });
    } catch (error) {
      const { refusal } = error as SignInError;
      // A client that the config names can be mended there, and then the grant works again.
      const isOver = refusal === "invalid_grant" || (client && /^(invalid|unauthorized)_client$/.test(refusal ?? ""));
      if (isOver) return undefined;
      throw error;
    }
  }

  #tokensOf({ access_token, refresh_token, expires_in }: Sdk.OAuthTokens): Tokens {
    const expiresAt = expires_in ? this.#clock.now() + expires_in * 1000 : undefined;
    return { access: access_token, refresh: refresh_token, expiresAt };
  }

  async #step<Value>(
    secrets: (string | undefined)[],
    work: (fetchFn: Sdk.FetchLike) => Promise<Value>,
  ): Promise<Value> {
    const over = new AbortController();
    const abort = () => over.abort();
    const timer = this.#clock.after(FLOW_LIMIT_MS, abort);
    this.#signal?.addEventListener("abort", abort);
    try {
      this.#signal?.throwIfAborted();
      return await work(oauthFetch(this.#endpoint, over.signal));
    } catch (error) {
      const { url, oauth } = this.#endpoint;
      const hidden = [...secrets, oauth.clientSecret, new URL(url).search];
      throw explained(
        error,
        hidden.flatMap((secret) => secret || []),
      );
    } finally {
      timer.cancel();
      this.#signal?.removeEventListener("abort", abort);
    }
  }
}

function replyIn(query: URLSearchParams, { issuer }: Progress) {
  const iss = query.get("iss") ?? undefined;
  const authorizationCode = query.get("code");
  if (authorizationCode) return { authorizationCode, iss };
  // An error is not shown unless it is the right server's. The SDK checks the same for a code.
  if (iss !== undefined && iss !== issuer) throw new SignInError("Another authorization server answered.");
  throw refusalOf(query.get("error") ?? "no code", query.get("error_description") ?? undefined);
}

function refusalOf(code: string, description: string | undefined): SignInError {
  const detail = description && description !== code ? `It said: ${excerpt(description)}` : undefined;
  return new SignInError(`The authorization server answered \`${excerpt(code, 60)}\`.`, { refusal: code, detail });
}

function explained(error: unknown, secrets: readonly string[]): SignInError {
  if (error instanceof SignInError) return error;
  // Both of these quote a body that could not be read, which may hold tokens that are not known here.
  if (error instanceof SyntaxError) return new SignInError("The authorization server's reply is not JSON.");
  const message = redact(messageOf(error).replace(/Invalid OAuth error response.*/s, "no OAuth error"), secrets);
  return error instanceof Sdk.OAuthError
    ? refusalOf(redact(error.code, secrets), message)
    : new SignInError("Check the server's `oauth` settings.", { detail: excerpt(message, 400) });
}
