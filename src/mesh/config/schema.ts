// Every key of the config. capmesh.schema.json is generated from this, with these descriptions.

import * as z from "zod";
import type { HeadersOfCaller } from "../../core/settings.js";
import { approvalsSchema, callerSchema, oidcSchema } from "./access-schema.js";
import { auditSchema } from "./audit-schema.js";
import { capabilitySchema } from "./capability-schema.js";
import { count, duration, effect, flag, names, size, text } from "./fields.js";

const texts = z.record(z.string(), text.nullable());

const url = z.string().refine((value) => /^(https?|unix):$/.test(URL.parse(value)?.protocol ?? ""), {
  error: "Expected a URL that begins with http://, https:// or unix://",
});

const tls = z.strictObject({
  ca: z.string().describe("The CA to trust in place of the usual ones: a PEM file, or its text."),
  cert: z.string().describe("The client's certificate: a PEM file, or its text."),
  key: z.string().describe("The client's private key: a PEM file, or its text."),
  passphrase: text.describe("For an encrypted key."),
  servername: z.string().describe("The name that the server's certificate must bear, if not the URL's."),
});

const oauth = z.strictObject({
  grant: z.enum(["authorization_code", "client_credentials"]).describe("`client_credentials` needs no person."),
  clientId: text.describe("For a client that was registered beforehand."),
  clientSecret: text,
  privateKey: z.string().describe("Signs the client's assertion in place of a secret: a PEM file, or its text."),
  algorithm: z.string().describe("The private key's algorithm, such as ES256 or RS256."),
  issuer: z.string().describe("The one authorization server that may be sent the client's credentials."),
  clientMetadataUrl: z.string().describe("The https URL of a client metadata document."),
  scope: z.string().describe("Scopes to ask for, parted by spaces."),
  callbackPort: count(1, 65_535).describe("The loopback port of the redirect URI."),
  shared: flag.describe("Every caller uses the operator's sign-in."),
});

export const serverSchema = z
  .strictObject({
    command: z.string().min(1).describe("The program to start and speak to over stdio."),
    args: names,
    env: texts.describe("Laid over a small safe base, not over capmesh's whole environment."),
    envFile: z.string().describe("A .env file with more variables for the program."),
    cwd: z.string().describe("Where the program runs. Default: the config's folder."),
    url: url.describe("Where the server listens."),
    urls: z.array(url).min(1).describe("Replicas of one server."),
    dns: flag.describe("Each address of the URL's host is a replica."),
    socket: z.string().describe("A Unix socket to connect to in place of the URL's host."),
    headers: z.union([texts, z.custom<HeadersOfCaller>((value) => typeof value === "function")], {
      error: "Expected header names with their values",
    }),
    tls: tls.partial(),
    oauth: z.union([oauth.partial(), z.literal(false)]).describe("How to sign in. `false` never does."),
    protocol: z.enum(["auto", "mcp", "mcp-legacy", "sse"]).describe("Default: auto."),
    namespace: text.describe("The prefix of its tools' names. Default: the server's key."),
    include: names.describe("Only these of its tools, by name or glob."),
    exclude: names.describe("None of these of its tools, by name or glob."),
    tags: names,
    effect: effect.describe("What all its tools do. Default: `read` where a tool says so, else `write`."),
    share: z.enum(["caller", "all"]).describe("`all` says that it keeps no state, so callers share a session."),
    required: flag.describe("The start fails without it."),
    disabled: flag,
    lazy: flag.describe("It starts at its first call, and stops when idle."),
    idle: duration.describe("When an unused session ends. Default: 5m if lazy, else 30m."),
    maxSessions: count(1).describe("Callers' sessions or children. Default: 32 for a command, 1024 for a URL."),
    timeout: duration.describe("How long a call may be silent. Default: 120s."),
    deadline: duration.describe("How long a call may take in all. Default: 30m."),
    concurrency: count(1).describe("Running calls for each replica. Default: 64."),
    queue: count(0).describe("Calls that may wait for each replica. Default: 1024."),
    attempts: count(1, 100).describe("Tries for one call, counting the first. Default: 3."),
    breaker: count(1).describe("The faults in a row that open a replica's breaker. Default: 5."),
    weight: count(0).describe("Its share of calls under the `weighted` strategy. Default: 1."),
    cacheTtl: duration.describe("How long its lists are kept, unless it says. Default: 5m."),
    startTimeout: duration.describe("How long the start waits for it. Default: 10s."),
    maxResultSize: size.describe("Default: 64MiB."),
    strictOutput: flag.describe("A result that breaks its output schema is a fault."),
    questions: z.array(z.enum(["elicitation", "sampling", "roots"])).describe("What it may ask clients. Default: all."),
    roots: names.describe("Folders with which capmesh itself answers its question for roots."),
  })
  .partial();

export const ledgerSchema = z
  .strictObject({
    lease: duration.describe("How long after its process has died a running write becomes unknown. Default: 10s."),
    hold: duration.describe("How long the same write counts as a duplicate of an unknown one. Default: 5m."),
    retain: duration.describe("How long the result of a write with a key is kept. Default: 30d."),
    grace: duration.describe("How long a write with a key goes on after its connection is lost. Default: 2s."),
  })
  .partial();

const hostname = z
  .string()
  .transform((value) => URL.parse(`http://${value}`)?.hostname ?? "")
  .refine(
    (value) => /^[\w.:[\]-]+$/.test(value) && !/^https?$/.test(value),
    "Expected a host's name, such as mcp.example.com",
  );

const origin = z
  .string()
  .transform((value) => URL.parse(value)?.origin ?? "null")
  .refine((value) => value !== "null", "Expected an origin, such as https://app.example.com");

export const listenSchema = z
  .strictObject({
    host: z.string().min(1).describe("Default: 127.0.0.1."),
    port: count(0, 65_535).describe("Default: 8000. With 0, any free port."),
    allowedHosts: z
      .array(hostname)
      .describe("The names under which it is reached, beside loopback's. This needs `callers`."),
    allowedOrigins: z
      .array(origin)
      .describe("The web origins that may send requests, beside loopback's. This needs `callers`."),
    maxBodySize: size.describe("Default: 16MiB."),
    drain: duration.describe("How long a shutdown waits for running calls. Default: 30s."),
  })
  .partial();

export const configSchema = z
  .strictObject({
    servers: z.record(z.string(), serverSchema).describe("The servers, by name."),
    defaults: serverSchema.describe("Any server key, for every server."),
    capabilities: z.record(z.string(), capabilitySchema).describe("Settings for capabilities, by name or glob."),
    callers: z
      .record(z.string(), callerSchema)
      .describe("Who may call, and what. With none, only this machine is served."),
    oidc: oidcSchema,
    approvals: approvalsSchema,
    audit: auditSchema,
    listen: listenSchema,
    ledger: ledgerSchema,
    lock: z
      .union([z.string().min(1), z.literal(false)])
      .describe("The lock file. Default: capmesh.lock.json beside the config."),
    state: z.string().min(1).describe("A folder, or `memory`. Default: .capmesh beside the config."),
  })
  .partial();

export type ServerEntry = z.output<typeof serverSchema>;

/** A server as `mesh.add` takes it. Other clients' spellings, such as `type` and `httpUrl`, work too. */
export type ServerConfig = z.input<typeof serverSchema> & Record<string, unknown>;

export type Config = Omit<z.input<typeof configSchema>, "servers"> & {
  servers?: Record<string, ServerConfig>;
  mcpServers?: Record<string, ServerConfig>;
};

/** For editors. */
export function configJsonSchema(): object {
  const forEditors = configSchema.extend({ $schema: z.string().optional() });
  return z.toJSONSchema(forEditors, {
    io: "input",
    target: "draft-7",
    unrepresentable: "any",
    // `headers` may be a function only in code, and that branch would let an editor accept anything.
    override: ({ zodSchema, jsonSchema }) =>
      zodSchema._zod.def.type === "custom" && Object.assign(jsonSchema, { not: {} }),
  });
}
