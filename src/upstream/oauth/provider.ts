import { createPrivateKey } from "node:crypto";
import * as Sdk from "@modelcontextprotocol/client";
import type { OAuthSettings } from "../../core/settings.js";
import { SignInError } from "./sign-in-error.js";

const ALGORITHMS: Readonly<Record<string, string>> = { prime256v1: "ES256", secp384r1: "ES384", secp521r1: "ES512" };

/** Where a browser comes back to, and the value by which its return is known. */
export interface Redirect {
  readonly url: string;
  readonly state: string;
}

/** What the SDK has found out in the course of one sign-in. */
export interface Progress {
  discovery?: Sdk.OAuthDiscoveryState;
  issuer?: string;
  resource?: string;
  client?: Sdk.OAuthClientInformationMixed;
  scope?: string;
  verifier?: string;
  authorizationUrl?: URL;
  tokens?: Sdk.OAuthTokens;
}

export function configuredClient({ clientId, clientSecret }: OAuthSettings, issuer: string) {
  return clientId === undefined ? undefined : { client_id: clientId, client_secret: clientSecret, issuer };
}

export function assertionOf({ clientId, privateKey, algorithm }: OAuthSettings) {
  if (clientId === undefined || privateKey === undefined) return undefined;
  const key = createPrivateKey(privateKey);
  return Sdk.createPrivateKeyJwtAuth({
    issuer: clientId,
    subject: clientId,
    privateKey: key.export({ type: "pkcs8", format: "pem" }).toString(),
    alg: algorithm ?? ALGORITHMS[key.asymmetricKeyDetails?.namedCurve ?? ""] ?? "RS256",
  });
}

/** The SDK's view of one sign-in: by a person if there is a redirect, else with the client's own credentials. */
export function providerOf(
  oauth: OAuthSettings,
  progress: Progress,
  redirect: Redirect | undefined,
): Sdk.OAuthClientProvider {
  const keep =
    <Key extends keyof Progress>(key: Key) =>
    (value: Progress[Key]) => {
      progress[key] = value;
    };
  const clientCredentials = (scope?: string) => {
    progress.scope = scope;
    return new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) });
  };
  return {
    // Its warnings quote the authorization server, which may repeat a secret.
    sdkLogger: {},
    redirectUrl: redirect?.url,
    clientMetadataUrl: oauth.clientMetadataUrl,
    clientMetadata: {
      client_name: "capmesh",
      redirect_uris: redirect ? [redirect.url] : [],
      grant_types: redirect ? ["authorization_code", "refresh_token"] : ["client_credentials"],
      response_types: ["code"],
    },
    clientInformation(context) {
      const issuer = context?.issuer ?? progress.issuer ?? "";
      requireIssuer(oauth.issuer, issuer);
      progress.issuer = issuer;
      return configuredClient(oauth, issuer) ?? progress.client;
    },
    saveClientInformation: keep("client"),
    addClientAuthentication: assertionOf(oauth),
    prepareTokenRequest: redirect ? undefined : clientCredentials,
    state: () => redirect?.state ?? "",
    discoveryState: () => progress.discovery,
    saveDiscoveryState: keep("discovery"),
    saveResourceUrl: keep("resource"),
    codeVerifier: () => progress.verifier ?? "",
    saveCodeVerifier: keep("verifier"),
    redirectToAuthorization(url) {
      progress.authorizationUrl = url;
      progress.scope = url.searchParams.get("scope") ?? undefined;
    },
    tokens: () => undefined,
    saveTokens: keep("tokens"),
  };
}

function requireIssuer(expected: string | undefined, named: string): void {
  if (expected === undefined || expected.replace(/\/$/, "") === named.replace(/\/$/, "")) return;
  throw new SignInError(
    `The server names the authorization server ${named}, not ${expected}. If that is right, set \`oauth.issuer\`.`,
  );
}
