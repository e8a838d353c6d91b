import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { parseEnv } from "node:util";
import { messageOf } from "../../core/outcome.js";
import type { CommandEndpoint, Endpoint, ServerPolicy, ServerSettings, UrlEndpoint } from "../../core/settings.js";
import type { ServerEntry } from "./schema.js";
import type { Expansion } from "./variables.js";

const MINUTE_MS = 60_000;
const SOCKET_URL = "http://localhost/mcp";

export function policyOf(name: string, entry: ServerEntry): ServerPolicy {
  return {
    name,
    namespace: entry.namespace ?? name,
    tags: entry.tags ?? [],
    effect: entry.effect,
    include: entry.include,
    exclude: entry.exclude ?? [],
    timeoutMs: entry.timeout ?? 2 * MINUTE_MS,
    deadlineMs: entry.deadline ?? 30 * MINUTE_MS,
    concurrency: entry.concurrency ?? 64,
    queue: entry.queue ?? 1024,
    attempts: entry.attempts ?? 3,
    breaker: entry.breaker ?? 5,
    weight: entry.weight ?? 1,
    strictOutput: entry.strictOutput ?? false,
    share: entry.share ?? "caller",
  };
}

/** A variable that is not set, or a file that cannot be read, fails this server alone. */
export function serverSettingsOf(
  name: string,
  entry: ServerEntry,
  folder: string,
  expansion: Expansion,
): ServerSettings {
  let { problem } = expansion;
  let endpoints: Endpoint[] = [];
  try {
    if (!problem) endpoints = entry.command ? [commandOf(entry.command, entry, folder)] : urlsOf(entry, folder);
  } catch (error) {
    problem = `${messageOf(error)}.`;
  }
  for (const secret of endpoints.flatMap(typedSecretsOf)) expansion.keepSecret(secret);
  return {
    ...policyOf(name, entry),
    endpoints,
    problem,
    secrets: [...expansion.secrets].sort((a, b) => b.length - a.length),
    protocol: entry.protocol ?? "auto",
    dns: entry.dns ?? false,
    required: entry.required ?? false,
    lazy: entry.lazy ?? false,
    idleMs: entry.idle ?? (entry.lazy ? 5 : 30) * MINUTE_MS,
    maxSessions: entry.maxSessions ?? (entry.command ? 32 : 1024),
    cacheTtlMs: entry.cacheTtl ?? 5 * MINUTE_MS,
    startTimeoutMs: entry.startTimeout ?? 10_000,
    maxResultBytes: entry.maxResultSize ?? 64 * 2 ** 20,
    questions: entry.questions,
    roots: entry.roots?.map((root) => (root.startsWith("file:") ? root : pathToFileURL(pathIn(folder, root)).href)),
  };
}

export function pathIn(folder: string, path: string): string {
  return resolve(folder, path.replace(/^~(?=$|[/\\])/, homedir));
}

/** The value is PEM text, or the path of a file that holds it. */
export function pemOf(folder: string, value: string | undefined): string | undefined {
  return value && !value.includes("-----BEGIN") ? readText(folder, value) : value;
}

function commandOf(command: string, entry: ServerEntry, folder: string): CommandEndpoint {
  const fromFile = entry.envFile ? (parseEnv(readText(folder, entry.envFile)) as Record<string, string>) : {};
  return {
    kind: "command",
    command: /^(\.\.?|~)[/\\]/.test(command) ? pathIn(folder, command) : command,
    args: entry.args ?? [],
    env: { ...fromFile, ...withoutNulls(entry.env) },
    cwd: pathIn(folder, entry.cwd ?? "."),
  };
}

function urlsOf(entry: ServerEntry, folder: string): UrlEndpoint[] {
  const { headers, tls = {}, oauth = {} } = entry;
  const pem = (value: string | undefined) => pemOf(folder, value);
  const shared = {
    kind: "url",
    headers: typeof headers === "function" ? headers : withoutNulls(headers, (value) => value.trim()),
    tls: { ...tls, ca: pem(tls.ca), cert: pem(tls.cert), key: pem(tls.key) },
    oauth: oauth && { ...oauth, privateKey: pem(oauth.privateKey) },
  } as const;
  return (entry.urls ?? [entry.url ?? SOCKET_URL]).map((url) => {
    const socket = url.startsWith("unix:") ? url.replace(/^unix:(\/\/)?/, "") : entry.socket;
    return { ...shared, url: url.startsWith("unix:") ? SOCKET_URL : url, socket: socket && pathIn(folder, socket) };
  });
}

/** Secrets that stand in the config itself, told by the names that they go under. */
function typedSecretsOf(endpoint: Endpoint): string[] {
  const named =
    endpoint.kind === "command"
      ? Object.entries(endpoint.env)
      : [...Object.entries(endpoint.headers), ...(URL.parse(endpoint.url)?.searchParams ?? [])];
  return named
    .filter(([name]) => /key|token|secret|password|authorization|cookie/i.test(name))
    .map(([, value]) => String(value).replace(/^(Bearer|Basic) /i, ""));
}

function withoutNulls(
  values: Record<string, string | null> = {},
  tidy = (value: string) => value,
): Record<string, string> {
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) => (value === null ? [] : [[name, tidy(value)]])),
  );
}

function readText(folder: string, path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(pathIn(folder, path)));
  } catch (cause) {
    throw new Error(`Cannot read ${path}: ${(cause as NodeJS.ErrnoException).code}`, { cause });
  }
}
