import type { Capability } from "../core/capability.js";
import { isGlob, nameMatcher } from "../core/globs.js";
import { asObject, isEmpty, type JsonObject } from "../core/json.js";
import type { CapabilitySettings } from "../core/settings.js";
import { NAME_KEY, TAGS_KEY } from "../wire/mcp/protocol.js";
import type { Named } from "./names.js";

export type SettingsOf = (capability: Named) => CapabilitySettings;

/** Globs apply in the order written, each over the last, and a capability's own name over them all. */
export function settingsLookup(byPattern: Readonly<Record<string, CapabilitySettings>>): SettingsOf {
  const entries = Object.entries(byPattern);
  const exact = new Map(entries);
  const globs = entries
    .filter(([pattern]) => isGlob(pattern))
    .map(([glob, settings]) => ({ matches: nameMatcher([glob]), settings }));
  return ({ name, alias }) => {
    const matching = globs.filter(({ matches }) => matches(name) || matches(alias)).map(({ settings }) => settings);
    return Object.assign({}, ...matching, exact.get(alias), exact.get(name));
  };
}

/** The entry of `tools/list`. Fields that capmesh does not know pass untouched. */
export function shownTool({ definition, name, alias, effect, tags }: Capability): JsonObject {
  // `execution` tells of 2025's tasks, which capmesh runs for the client as plain calls.
  const { execution: _, _meta, ...shown }: JsonObject = definition;
  const { [NAME_KEY]: _name, [TAGS_KEY]: _tags, ...meta }: JsonObject = asObject(_meta);
  if (alias !== name) meta[NAME_KEY] = name;
  if (tags.length > 0) meta[TAGS_KEY] = tags;
  if (!isEmpty(meta)) shown._meta = meta;
  const annotations = asObject(shown.annotations);
  const readOnlyHint = effect === "read";
  if (readOnlyHint !== (annotations.readOnlyHint === true)) shown.annotations = { ...annotations, readOnlyHint };
  return { ...shown, name: alias };
}
