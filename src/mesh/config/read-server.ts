import { isObject, type JsonObject } from "../../core/json.js";
import type { ServerSettings } from "../../core/settings.js";
import type { Path } from "./document.js";
import { FOREIGN_SERVER_KEYS, translateServer } from "./other-clients.js";
import type { Problems } from "./problems.js";
import { type ServerEntry, serverSchema } from "./schema.js";
import { serverSettingsOf } from "./server-settings.js";
import { Expansion, type VariableScope } from "./variables.js";

const SERVER_KEYS = [...Object.keys(serverSchema.shape), "type", "enabled"];

/** A server's entry or the `defaults`, with its variables expanded and its keys checked. */
export interface ReadEntry {
  readonly entry: ServerEntry;
  readonly expansion: Expansion;
}

export function readEntry(
  written: unknown,
  path: Path,
  scope: VariableScope,
  problems: Problems,
): ReadEntry | undefined {
  if (!isObject(written)) {
    problems.error(path, "Expected a server's keys, such as `command` or `url`");
    return undefined;
  }
  const { entry, spellingOf } = translateServer(written, (key, message) => problems.error([...path, key], message));
  const own = Object.fromEntries(Object.entries(entry).filter(([key]) => !FOREIGN_SERVER_KEYS.has(key)));
  const known = problems.known(own, path, SERVER_KEYS, (key) =>
    problems.warn([...path, key], "Unknown key: it is not used"),
  );

  const expansion = new Expansion(scope);
  const expanded: JsonObject = {};
  for (const [key, value] of Object.entries(known)) {
    // A value with a hole in it is not checked: what is wrong with it is the variable.
    const trial = new Expansion(scope);
    trial.expand({ [key]: value });
    const filled = expansion.expand({ [key]: value });
    if (trial.unset.size === 0) Object.assign(expanded, filled);
  }
  const parsed = problems.parse(serverSchema, expanded, ([key, ...rest]) => [
    ...path,
    spellingOf(String(key)),
    ...rest,
  ]);
  if (isObject(parsed?.headers)) checkHeaders(parsed.headers, [...path, "headers"], problems);
  return parsed && { entry: parsed, expansion };
}

/** HTTP would refuse such a header at each call, or send other bytes than were meant. */
function checkHeaders(headers: JsonObject, path: Path, problems: Problems): void {
  for (const [name, value] of Object.entries(headers)) {
    const stray = /[^\t -~]/u.exec(String(value).trim())?.[0].codePointAt(0);
    if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) problems.error([...path, name], "This is not a header's name");
    if (stray === undefined) continue;
    const code = stray.toString(16).toUpperCase().padStart(4, "0");
    problems.error([...path, name], `A header is one line of ASCII, but this one has the character U+${code}`);
  }
}

/** The server's settings, unless it is disabled or wrong. */
export function readServer(
  written: unknown,
  path: Path,
  defaults: ReadEntry | undefined,
  context: { scope: VariableScope; problems: Problems },
): ServerSettings | undefined {
  const { scope, problems } = context;
  const read = readEntry(written, path, scope, problems);
  if (!read) return undefined;
  const { expansion } = read;
  const entry = withDefaults(read.entry, defaults?.entry ?? {});
  for (const name of defaults?.expansion.unset ?? []) expansion.unset.add(name);
  for (const secret of defaults?.expansion.secrets ?? []) expansion.keepSecret(secret);
  if (entry.disabled) return undefined;

  const ways = [entry.command && "command", entry.url && "url", entry.urls && "urls"].filter(Boolean);
  if (ways.length > 1) problems.error(path, `Give only one of ${ways.map((way) => `\`${way}\``).join(" and ")}`);
  if (ways.length === 0 && !entry.socket && !expansion.problem)
    problems.error(path, "A server needs a `command` or a `url`");
  return serverSettingsOf(String(path.at(-1)), entry, scope.folder, expansion);
}

function withDefaults(entry: ServerEntry, defaults: ServerEntry): ServerEntry {
  const merged = { ...defaults, ...entry, env: { ...defaults.env, ...entry.env } };
  if (isObject(defaults.headers) && isObject(entry.headers)) {
    // A header's name has no case, so `authorization` replaces `Authorization`.
    const own = Object.keys(entry.headers).map((name) => name.toLowerCase());
    const inherited = Object.entries(defaults.headers).filter(([name]) => !own.includes(name.toLowerCase()));
    merged.headers = { ...Object.fromEntries(inherited), ...entry.headers };
  }
  return merged;
}
