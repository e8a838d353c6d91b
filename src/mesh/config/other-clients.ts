// How other MCP clients spell the same things.
import { asArray, asObject, isObject, type JsonObject } from "../../core/json.js";
import type { Path } from "./document.js";
import { flag } from "./fields.js";

const ROOT_PATHS: readonly Path[] = [["servers"], ["mcpServers"], ["mcp", "servers"], ["mcp"], ["context_servers"]];

export const SERVERS_KEYS = ["servers", "mcpServers"];

/** Clients' own keys, which mean nothing here and are no typos, however close they come to one of ours. */
export const FOREIGN_ROOT_KEYS = new Set([
  ...["$schema", "inputs", "mcp", "mcpServers", "context_servers", "server", "stats", "globalShortcut", "theme"],
]);

export const FOREIGN_SERVER_KEYS = new Set([
  ...["autoApprove", "alwaysAllow", "trust", "description", "name", "icon", "source", "dev", "gallery", "version"],
  ...["sandboxEnabled", "watchPaths", "settings", "autoStart", "isActive", "note", "comment", "id", "title"],
]);

const RENAMED: Readonly<Record<string, string>> = {
  httpUrl: "url",
  serverUrl: "url",
  environment: "env",
  includeTools: "include",
  enabledTools: "include",
  tools: "include",
  excludeTools: "exclude",
  disabledTools: "exclude",
};

const TRANSPORT_KEYS = ["type", "transportType", "transport"];
const TRANSPORTS = new Set(["stdio", "local", "http", "streamablehttp", "remote", "sse"]);

/** Every place in the file that holds servers. */
export function serverSections(root: Readonly<JsonObject>): { path: Path; value: unknown }[] {
  const hasNested = isObject(asObject(root.mcp).servers);
  // Gemini keeps settings under `mcp`, beside its servers under `mcpServers`.
  const isSettings = (path: Path) => path.join() === "mcp" && (hasNested || root.mcpServers !== undefined);
  return ROOT_PATHS.filter((path) => !isSettings(path))
    .map((path) => ({ path, value: path.reduce<unknown>((node, key) => asObject(node)[key], root) }))
    .filter(({ value }) => value !== undefined);
}

export interface Translated {
  readonly entry: JsonObject;
  /** The key as the file spells it. */
  spellingOf(key: string): string;
}

export function translateServer(
  written: Readonly<JsonObject>,
  complain: (key: string, message: string) => void,
): Translated {
  const entry: JsonObject = {};
  const spellings = new Map<string, string>();
  for (const [spelling, value] of Object.entries(flattened(written))) {
    if (value === null || value === undefined) continue;
    const key = Object.hasOwn(RENAMED, spelling) ? (RENAMED[spelling] as string) : spelling;
    if (spellings.has(key)) complain(spelling, `This and \`${spellings.get(key)}\` mean the same: keep one`);
    spellings.set(key, spelling);
    if (TRANSPORT_KEYS.includes(key)) {
      const transport = String(value).toLowerCase().replace(/[-_ ]/g, "");
      if (transport === "sse") entry.protocol ??= "sse";
      else if (!TRANSPORTS.has(transport)) complain(key, "Expected stdio, http or sse");
    } else if (key === "enabled") {
      const { data: isEnabled } = flag.safeParse(value);
      if (isEnabled === undefined) complain(key, "Expected true or false");
      else if (isEnabled) entry.disabled ??= false;
      else entry.disabled = true;
    } else if (key !== "disabled" || entry.disabled !== true) entry[key] = value instanceof URL ? value.href : value;
  }
  if (Array.isArray(entry.command)) {
    if (entry.args !== undefined && !Array.isArray(entry.args)) complain("args", "Expected a list, such as [a, b]");
    const [command, ...args] = entry.command;
    Object.assign(entry, { command, args: [...args, ...asArray(entry.args)] });
  }
  if (isObject(entry.oauth)) entry.oauth = translateOauth(entry.oauth);
  return { entry, spellingOf: (key) => spellings.get(key) ?? key };
}

/** Zed nests a program's keys under `command`, and Continue nests a server's under `transport`. */
function flattened(written: Readonly<JsonObject>): Readonly<JsonObject> {
  if (isObject(written.transport)) return { ...written, transport: undefined, ...written.transport };
  if (!isObject(written.command)) return written;
  const { path, ...program } = written.command;
  return { ...written, command: path, ...program };
}

/** The authorization server's URLs, which Gemini lets its users give, are found through discovery. */
function translateOauth(oauth: JsonObject): JsonObject | false {
  const { enabled, scopes, redirectUri, authorizationUrl: _authorization, tokenUrl: _token, ...own } = oauth;
  if (Array.isArray(scopes)) own.scope ??= scopes.join(" ");
  const port = URL.parse(String(redirectUri))?.port;
  if (port) own.callbackPort ??= port;
  return enabled === false ? false : own;
}
