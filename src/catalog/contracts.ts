import type { Contract } from "../core/capability.js";
import { canonicalJson, digest } from "../core/digest.js";
import { asString, type JsonObject } from "../core/json.js";
import { excerpt } from "../core/wording.js";
import { type Change, compareSchemas } from "../schema/compare.js";
import { mapSchemas } from "../schema/subschemas.js";

/** All that a server says about a tool which a model reads or a rule depends on. */
export interface Terms {
  readonly description: string;
  readonly title?: string;
  readonly annotations?: unknown;
  readonly tags?: readonly string[];
  readonly requires?: readonly string[];
  readonly inputSchema: Readonly<JsonObject>;
  readonly outputSchema?: Readonly<JsonObject>;
}

export function termsOf({ description, definition, tags, requires, inputSchema, outputSchema }: Contract): Terms {
  const { title, annotations } = definition;
  return {
    description,
    title: asString(title),
    annotations,
    tags: tags.length > 0 ? tags : undefined,
    requires: requires.length > 0 ? requires : undefined,
    inputSchema,
    outputSchema,
  };
}

/** Equal for terms that differ only in the order of what has none. Some servers list those anew at each start. */
export function digestOfTerms({
  description,
  title,
  annotations,
  tags = [],
  requires = [],
  inputSchema,
  outputSchema,
}: Terms): string {
  const schemas = [inputSchema, outputSchema].map((schema) => schema && mapSchemas(schema, withSetsSorted));
  return digest([description, title, annotations, tags.toSorted(), requires.toSorted(), schemas]);
}

/** Why the second cannot stand in for the first, if it cannot. */
export function breakingChanges(before: Pick<Terms, "inputSchema" | "outputSchema">, after: typeof before): Change[] {
  return schemaChanges(before, after).filter(({ isBreaking }) => isBreaking);
}

export function schemaChanges(before: Pick<Terms, "inputSchema" | "outputSchema">, after: typeof before): Change[] {
  return [
    ...compareSchemas(before.inputSchema, after.inputSchema, "input"),
    ...compareSchemas(before.outputSchema, after.outputSchema, "output"),
  ];
}

/** Never empty for terms whose digests differ. */
export function changesOfTerms(before: Terms, after: Terms): Change[] {
  if (digestOfTerms(before) === digestOfTerms(after)) return [];
  const notes = (["description", "title", "annotations", "tags", "requires"] as const)
    .filter((field) => canonicalJson(before[field]) !== canonicalJson(after[field]))
    .map((field) => {
      const gist = `The ${field} changed.`;
      return { isBreaking: false, gist, text: [gist, ...diffOf(before[field], after[field])].join("\n") };
    });
  const changes = [...schemaChanges(before, after), ...notes];
  return changes.length > 0 ? changes : [{ isBreaking: false, text: "A schema is written in another way." }];
}

/** One line, the breaking changes first. */
export function summaryOf(changes: readonly Change[]): string {
  const first = changes.toSorted((a, b) => Number(b.isBreaking) - Number(a.isBreaking)).slice(0, 3);
  const rest = changes.length - first.length;
  return excerpt(first.map(({ text }) => text.split("\n")[0]).join(" "), 400) + (rest > 0 ? ` And ${rest} more.` : "");
}

/** For a fault's message, which a model reads: it must not carry a server's new words past the lock. */
export function gistOf(changes: readonly Change[]): string {
  return summaryOf(changes.map((change) => ({ ...change, text: change.gist ?? change.text })));
}

/** Escapes what a reviewer would not see and a model would. JSON text keeps its meaning. */
export function withInvisiblesShown(text: string): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu, (char) => char.split("").map(escaped).join(""));
}

/** Of a text, only the sentences that differ, unless it is their order or the space between them that does. */
function diffOf(before: unknown, after: unknown): string[] {
  const partsOf = (value: unknown) => (typeof value === "string" ? value.split(/(?<=[.!?])\s+|\n\s*/) : [value]);
  const lines = (sign: string, parts: unknown[], others: unknown[] = []) =>
    parts.filter((part) => part && !others.includes(part)).map((part) => `${sign} ${canonicalJson(part)}`);
  const [olds, news] = [partsOf(before), partsOf(after)];
  const differing = [...lines("-", olds, news), ...lines("+", news, olds)];
  return differing.length > 0 ? differing : [...lines("-", [before]), ...lines("+", [after])];
}

function withSetsSorted(node: JsonObject): JsonObject {
  for (const keyword of ["required", "enum", "type"]) {
    const value = node[keyword];
    if (Array.isArray(value)) node[keyword] = value.map(canonicalJson).sort();
  }
  return node;
}
