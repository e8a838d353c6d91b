import { basename, dirname, resolve } from "node:path";
import type * as z from "zod";
import { digest } from "../../core/digest.js";
import { asObject, isObject, type JsonObject, mapValues } from "../../core/json.js";
import type {
  AccessSettings,
  AuditSettings,
  CapabilitySettings,
  LedgerSettings,
  ListenSettings,
  MeshMark,
  ServerSettings,
} from "../../core/settings.js";
import { didYouMean } from "../../core/wording.js";
import { accessSettingsOf } from "./access-schema.js";
import { auditSettingsOf } from "./audit-schema.js";
import { capabilitySettingsOf } from "./capability-schema.js";
import { type Document, readDocument } from "./document.js";
import { FOREIGN_ROOT_KEYS, SERVERS_KEYS, serverSections } from "./other-clients.js";
import { Problems } from "./problems.js";
import { readEntry, readServer } from "./read-server.js";
import { type Config, configSchema, type ledgerSchema, type listenSchema, type ServerConfig } from "./schema.js";
import { pathIn } from "./server-settings.js";
import { Expansion, type VariableScope } from "./variables.js";

export interface Settings {
  /** The config file, if it came from one. */
  readonly file: string | undefined;
  readonly servers: readonly ServerSettings[];
  readonly capabilities: Readonly<Record<string, CapabilitySettings>>;
  readonly access: AccessSettings;
  readonly approvalTtlMs: number;
  /** Absent if it is turned off. */
  readonly audit: AuditSettings | undefined;
  readonly listen: ListenSettings;
  readonly ledger: LedgerSettings;
  /** Where the lock is or would be, unless none is used. */
  readonly lockFile: string | undefined;
  /** `memory`, or a folder. */
  readonly state: string;
  readonly warnings: readonly string[];
  /** Reads one more server as if the config held it. Nothing, if it is disabled. */
  readServer(name: string, config: ServerConfig): { server: ServerSettings | undefined; warnings: readonly string[] };
}

const ROOT_KEYS = Object.keys(configSchema.shape);

/** @throws ConfigError that gives the file, the line and the key of each mistake. */
export async function loadSettings(source: string | Config): Promise<Settings> {
  if (typeof source !== "string") return settingsOf({ value: source, format: "object" }, undefined);
  return settingsOf(await readDocument(source), resolve(source));
}

function settingsOf(document: Document, file: string | undefined): Settings {
  const problems = new Problems(document);
  const root = asObject(document.value);
  const scope: VariableScope = { folder: file ? dirname(file) : process.cwd(), inputs: root.inputs };
  const sections = serverSections(root);
  if (sections.length === 0) {
    reportNoServers(document.value, problems);
    problems.settle();
  }

  const own = Object.fromEntries(Object.entries(root).filter(([key]) => !FOREIGN_ROOT_KEYS.has(key)));
  const { servers: _, defaults: writtenDefaults, ...rest } = problems.known(own, [], ROOT_KEYS);
  // `callers:` with nothing under it yet lets nobody in, rather than everybody.
  if (own.callers === null) rest.callers = {};
  const defaults =
    writtenDefaults === undefined ? undefined : readEntry(writtenDefaults, ["defaults"], scope, problems);
  const config = problems.parse(configSchema, expandStrictly(rest, scope, problems), (path) => path);

  const servers = new Map<string, ServerSettings | undefined>();
  for (const { path, value } of sections) {
    if (!isObject(value) && value !== null) problems.error(path, "Expected servers by name, not a list or a value");
    for (const [name, written] of Object.entries(asObject(value))) {
      if (servers.has(name)) problems.error([...path, name], "Another section has a server of this name");
      servers.set(name, readServer(written, [...path, name], defaults, { scope, problems }));
    }
  }
  const access = accessSettingsOf(config ?? {}, problems);
  const audit = auditSettingsOf(config?.audit, scope.folder, problems);
  problems.settle();

  const lock = config?.lock ?? (file && "capmesh.lock.json");
  const enabled = [...servers.values()].filter((server) => server !== undefined);
  const hasDefaultState = config?.state === undefined && !process.env.CAPMESH_STATE;
  return {
    file,
    servers: enabled,
    capabilities: mapValues(config?.capabilities ?? {}, capabilitySettingsOf),
    access,
    approvalTtlMs: config?.approvals?.ttl ?? 60 * 60_000,
    audit,
    listen: listenSettingsOf(config?.listen),
    ledger: { ...ledgerSettingsOf(config?.ledger), mesh: file && hasDefaultState ? markOf(file, enabled) : undefined },
    lockFile: lock ? pathIn(scope.folder, lock) : undefined,
    state: stateOf(scope.folder, config?.state ?? ".capmesh"),
    warnings: problems.warnings,
    readServer(name, written) {
      const problems = new Problems({ value: written, format: "object" });
      const server = readServer(written, ["servers", name], defaults, { scope, problems });
      problems.settle();
      return { server, warnings: problems.warnings };
    },
  };
}

export function listenSettingsOf(listen: z.output<typeof listenSchema> = {}): ListenSettings {
  return {
    host: listen.host ?? "127.0.0.1",
    port: listen.port ?? 8000,
    allowedHosts: listen.allowedHosts ?? [],
    allowedOrigins: listen.allowedOrigins ?? [],
    maxBodyBytes: listen.maxBodySize ?? 16 * 2 ** 20,
    drainMs: listen.drain ?? 30_000,
  };
}

function ledgerSettingsOf(ledger: z.output<typeof ledgerSchema> = {}): LedgerSettings {
  const { lease = 10_000, hold = 5 * 60_000, retain = 30 * 24 * 60 * 60_000, grace = 2000 } = ledger;
  return { leaseMs: lease, holdMs: hold, retainMs: retain, graceMs: grace };
}

function markOf(file: string, servers: readonly ServerSettings[]): MeshMark {
  return {
    file: basename(file),
    servers: digest(Object.fromEntries(servers.map(({ name, endpoints }) => [name, endpoints]))),
  };
}

function stateOf(folder: string, configured: string): string {
  const { CAPMESH_STATE: override } = process.env;
  const state = override || configured;
  return state === "memory" || state.includes("://") ? state : pathIn(override ? process.cwd() : folder, state);
}

/** Outside the servers, a variable that is not set is an error: there is no one server that could fail in its place. */
function expandStrictly(sections: JsonObject, scope: VariableScope, problems: Problems): JsonObject {
  const entries = Object.entries(sections).flatMap(([key, value]) => {
    const expansion = new Expansion(scope);
    const expanded = expansion.expand(value);
    if (expansion.problem) problems.error([key], expansion.problem);
    return expansion.problem ? [] : [[key, expanded]];
  });
  return Object.fromEntries(entries);
}

function reportNoServers(root: unknown, problems: Problems): void {
  const typo = Object.keys(asObject(root)).find((key) => didYouMean(key, SERVERS_KEYS));
  if (typo) problems.error([typo], `Unknown key.${didYouMean(typo, SERVERS_KEYS)}`);
  else
    problems.error(
      [],
      `The config ${root === undefined || root === null ? "is empty: it needs" : "has no"} \`servers\``,
    );
}
