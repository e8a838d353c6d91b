import type { Caller } from "../../core/caller.js";
import { within } from "../../core/clock.js";
import type { Runtime } from "../../core/runtime.js";
import { Authorizer, type Browser } from "./authorizer.js";
import { openCallback } from "./callback.js";
import { type Grant, Grants, type OAuthEndpoint, scopeUnion } from "./grants.js";
import { clearHeaderCaches } from "./header-cache.js";
import { SignInError } from "./sign-in-error.js";

const PERSON_LIMIT_MINUTES = 5;

export interface SignInRequest {
  readonly server: string;
  readonly endpoint: OAuthEndpoint;
  readonly caller: Caller;
  open(url: string): unknown;
}

/**
 * Signs in anew, for all the scopes that the last grant had or lacked, and stores the grant.
 * @throws SignInError, or what `open` throws.
 */
export async function signIn(request: SignInRequest, runtime: Runtime): Promise<void> {
  const { server, endpoint, caller } = request;
  const grants = new Grants(server, endpoint, runtime.store);
  if (grants.ownerOf(caller) !== caller.id)
    throw new SignInError(`All callers share one sign-in to \`${server}\`, which only the operator can make.`);
  const [terms, last] = await Promise.all([grants.terms(), grants.get(caller.id)]);
  const scope = scopeUnion(last?.scope, last?.missingScope);
  const authorizer = new Authorizer(endpoint, runtime.clock);
  let grant: Grant;
  try {
    grant = await (grants.isMachine
      ? authorizer.signIn(terms, scope)
      : withBrowser(request, runtime, (browser) => authorizer.signIn(terms, scope, browser)));
  } catch (error) {
    // Else a scope that cannot be had would fail every later login too.
    if (error instanceof SignInError && /^(invalid_scope|access_denied)$/.test(error.refusal ?? ""))
      await grants.amend(caller.id, () => ({ scope: undefined, missingScope: undefined }));
    throw error;
  }
  await grants.put(caller.id, grant);
  clearHeaderCaches();
}

async function withBrowser(
  { endpoint, open }: SignInRequest,
  { clock }: Runtime,
  work: (browser: Browser) => Promise<Grant>,
) {
  const { url, state, returned, close } = await openCallback(endpoint.oauth.callbackPort);
  const visit = async ({ href }: URL) => {
    // `open` may resolve before the browser is back, after that, or never.
    const opened = Promise.resolve(open(href)).then(() => returned);
    const query = await within(clock, PERSON_LIMIT_MINUTES * 60_000, Promise.race([returned, opened]));
    if (!query) throw new SignInError(`Nobody completed it within ${PERSON_LIMIT_MINUTES} minutes.`);
    return query;
  };
  return work({ url, state, visit }).finally(close);
}
