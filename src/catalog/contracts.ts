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
  readonly inputSchema: Readonly<JsonObject>;
  readonly outputSchema?: Readonly<JsonObject>;
}

export function termsOf({ description, definition, tags, inputSchema, outputSchema }: Contract): Terms {
  const { title, annotations } = definition;
  return {
    description,
    title: asString(title),
    annotations,
    tags: tags.length > 0 ? tags : undefined,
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
  inputSchema,
  outputSchema,
}: Terms): string {
  const schemas = [inputSchema, outputSchema].map((schema) => schema && mapSchemas(schema, withSetsSorted));
  return digest([description, title, annotations, tags.toSorted(), schemas]);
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
  const notes = (["description", "title", "annotations", "tags"] as const)
    .filter((field) => canonicalJson(before[field]) !== canonicalJson(after[field]))
    .map((field) => ({
      isBreaking: false,
      text: `The ${field} changed.\n- ${canonicalJson(before[field])}\n+ ${canonicalJson(after[field])}`,
    }));
  const changes = [...schemaChanges(before, after), ...notes];
  return changes.length > 0 ? changes : [{ isBreaking: false, text: "A schema is written in another way." }];
}

/** For a fault's message, which a model reads: it must not carry a new description past the lock. */
export function summaryOf(changes: readonly Change[]): string {
  const firstLines = changes
    .slice(0, 3)
    .map(({ text }) =>
      text.replace(/\n.*| has `(description|title)`.*/s, (_, note) => (note ? ` has another ${note}.` : "")),
    );
  return excerpt(firstLines.join(" "), 400) + (changes.length > 3 ? ` And ${changes.length - 3} more.` : "");
}

function withSetsSorted(node: JsonObject): JsonObject {
  for (const keyword of ["required", "enum", "type"]) {
    const value = node[keyword];
    if (Array.isArray(value)) node[keyword] = value.map(canonicalJson).sort();
  }
  return node;
}
