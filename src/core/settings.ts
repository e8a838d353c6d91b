// The config after it is read: variables expanded, other clients' spellings translated, defaults filled in.
import type { Caller } from "./caller.js";
import type { Effect } from "./capability.js";
import type { QuestionKind } from "./messages.js";

/** How a server's offers are named and called, wherever it runs. */
export interface ServerPolicy {
  readonly name: string;
  readonly namespace: string;
  readonly tags: readonly string[];
  readonly effect: Effect | undefined;
  /** Globs over the server's own tool names. */
  readonly include: readonly string[] | undefined;
  readonly exclude: readonly string[];
  readonly timeoutMs: number;
  readonly deadlineMs: number;
  readonly concurrency: number;
  readonly queue: number;
  /** For one call, counting the first. */
  readonly attempts: number;
  /** The faults in a row that open the breaker. */
  readonly breaker: number;
  readonly weight: number;
  readonly strictOutput: boolean;
  readonly share: "caller" | "all";
}

export interface ServerSettings extends ServerPolicy {
  /** One for each replica; none if the entry has a `problem`. */
  readonly endpoints: readonly Endpoint[];
  /** Why this entry cannot be used, such as a variable that is not set. */
  readonly problem: string | undefined;
  /** Values that came from variables. No message shows them. */
  readonly secrets: readonly string[];
  readonly protocol: "auto" | "mcp" | "mcp-legacy" | "sse";
  /** Whether each address of a URL's host is a replica. */
  readonly dns: boolean;
  readonly required: boolean;
  readonly lazy: boolean;
  readonly idleMs: number;
  readonly maxSessions: number;
  readonly cacheTtlMs: number;
  readonly startTimeoutMs: number;
  readonly maxResultBytes: number;
  /** The questions that a legacy server is told that it may ask. */
  readonly questions: readonly QuestionKind[] | undefined;
  /** `file:` URIs with which capmesh itself answers `roots/list`. */
  readonly roots: readonly string[] | undefined;
}

export type Endpoint = CommandEndpoint | UrlEndpoint;

export interface CommandEndpoint {
  readonly kind: "command";
  readonly command: string;
  readonly args: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string;
}

export type HeaderValues = Readonly<Record<string, string>>;

export type HeadersOfCaller = (caller: Caller) => HeaderValues | Promise<HeaderValues>;

export interface UrlEndpoint {
  readonly kind: "url";
  readonly url: string;
  /** A Unix socket to connect to in place of the URL's host. */
  readonly socket: string | undefined;
  /** With `dns`: the one address of the URL's host that this replica is. */
  readonly address?: string;
  readonly headers: HeaderValues | HeadersOfCaller;
  readonly tls: TlsSettings;
  /** `false` turns sign-in off. */
  readonly oauth: OAuthSettings | false;
}

/** PEM text, but for `passphrase` and `servername`. */
export interface TlsSettings {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
  readonly passphrase?: string;
  readonly servername?: string;
}

export interface OAuthSettings {
  readonly grant?: "authorization_code" | "client_credentials";
  readonly clientId?: string;
  readonly clientSecret?: string;
  /** PEM text of a key that signs the client's assertion, in place of a secret. */
  readonly privateKey?: string;
  readonly algorithm?: string;
  /** The one authorization server that may be sent the client's credentials. */
  readonly issuer?: string;
  readonly clientMetadataUrl?: string;
  readonly scope?: string;
  /** The loopback port of the redirect URI, for clients that were registered with one. */
  readonly callbackPort?: number;
  /** Every caller uses the operator's sign-in. */
  readonly shared?: boolean;
}

export interface CapabilitySettings {
  readonly effect?: Effect;
  readonly tags?: readonly string[];
  readonly strategy?: "first" | "balanced" | "tags" | "weighted" | CostOfProvider;
  /** For the `tags` strategy: the servers' tags, best first. */
  readonly prefer?: readonly string[];
  readonly fallback?: FallbackSettings;
  readonly normalize?: NormalizeSettings;
  /** In place of those that the server gives. */
  readonly requires?: readonly string[];
  /** For all callers together. */
  readonly rate?: Rate;
  // These three override the server's.
  readonly timeoutMs?: number;
  readonly deadlineMs?: number;
  readonly attempts?: number;
}

/** Of the healthy providers, the one with the lowest cost is chosen. */
export type CostOfProvider = (provider: ProviderMeasures) => number;

export interface ProviderMeasures {
  readonly id: string;
  readonly server: string;
  /** A moving average, in which a fault counts as a slow call. 0 before the first call. */
  readonly latencyMs: number;
  /** The calls that run there or wait to. */
  readonly load: number;
  readonly tags: readonly string[];
  readonly weight: number;
}

export interface FallbackSettings {
  readonly to: string;
  /** Tool errors that leave no effect: codes, or words in the error's text. */
  readonly on?: readonly (number | string)[];
  /** For each argument of the fallback that has another name, the argument that it is taken from. */
  readonly input?: Readonly<Record<string, string>>;
}

export interface NormalizeSettings {
  readonly lineEnds?: boolean;
  readonly spaces?: boolean;
  readonly unicode?: "NFC" | "NFD" | "NFKC" | "NFKD";
  readonly decimals?: number;
}

/** Tells a mesh from its neighbours. */
export interface MeshMark {
  /** The config file's name. */
  readonly file: string;
  /** A hash of the servers' addresses and commands. */
  readonly servers: string;
}

export interface LedgerSettings {
  readonly leaseMs: number;
  readonly holdMs: number;
  readonly retainMs: number;
  readonly graceMs: number;
  /** Present where the state is the default one, which every config file in the folder shares without being told to. */
  readonly mesh?: MeshMark;
}

export interface ListenSettings {
  readonly host: string;
  readonly port: number;
  /** Beside loopback's. */
  readonly allowedHosts: readonly string[];
  readonly allowedOrigins: readonly string[];
  readonly maxBodyBytes: number;
  /** How long a shutdown waits for running calls. */
  readonly drainMs: number;
}

export interface Rate {
  readonly calls: number;
  readonly perMs: number;
}

export interface AccessSettings {
  /** Absent where none are configured, and everyone is `local`. */
  readonly callers: Readonly<Record<string, RoleSettings>> | undefined;
  readonly oidc: OidcSettings | undefined;
}

export interface RoleSettings {
  /** SHA-256, in hex. */
  readonly keyHashes: readonly string[];
  readonly claims: Readonly<Record<string, string>> | undefined;
  readonly allow: readonly string[];
  readonly deny: readonly string[];
  readonly approve: readonly string[];
  readonly permissions: readonly string[];
  readonly rate: Rate | undefined;
}

export interface OidcSettings {
  readonly issuer: string;
  readonly audience: string;
  readonly jwksUri?: string;
  readonly resource?: string;
  readonly scopes?: readonly string[];
}

export interface AuditSettings {
  /** The capabilities whose arguments and results are held, by name or glob. */
  readonly payloads: readonly string[];
  readonly redact: readonly string[];
  readonly retainMs: number | undefined;
  readonly maxBytes: number | undefined;
  /** PEM text. */
  readonly key: string | undefined;
  /** A file. */
  readonly checkpoints: string | undefined;
}
