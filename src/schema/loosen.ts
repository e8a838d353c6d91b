import type { JsonObject } from "../core/json.js";
import { atPointer, isSchema, mapSchemas } from "./subschemas.js";

/** What the validator of the schema's dialect can check. */
export interface Vocabulary {
  /** Whether it takes this value for this keyword. An unknown keyword takes any. */
  accepts(keyword: string, value: unknown): boolean;
  knowsFormat(format: string): boolean;
}

const ANY_VOCABULARY: Vocabulary = { accepts: () => true, knowsFormat: () => true };

/** Keywords under which a looser part makes the whole stricter. */
const INVERTING = ["not", "if", "then", "else", "maxContains", "unevaluatedProperties", "unevaluatedItems"];

/**
 * Drops each constraint that cannot be checked here, such as a Python-only pattern or a `$ref` that leads nowhere, and
 * leaves it to the server. The result accepts whatever the original does.
 */
export function loosen(root: Readonly<JsonObject>, vocabulary = ANY_VOCABULARY): JsonObject {
  const anchors = anchorsOf(root);
  let dropped = false;

  const canCheck = (keyword: string, value: unknown): boolean => {
    if (!vocabulary.accepts(keyword, value)) return false;
    if (keyword === "pattern") return isPattern(value as string);
    if (keyword === "patternProperties") return Object.keys(value as JsonObject).every(isPattern);
    if (keyword === "format") return vocabulary.knowsFormat(value as string);
    if (keyword === "$ref") return anchors.has(value as string) || isLocalPointer(root, value as string);
    return keyword !== "enum" || (value as unknown[]).length > 0;
  };

  const loosened = mapSchemas(root, (node) => {
    // Not JSON Schema, but Ajv would act on them.
    delete node.$async;
    delete node.id;
    if (node.type === undefined || node.nullable !== true) delete node.nullable;
    for (const [keyword, value] of Object.entries(node)) {
      if (canCheck(keyword, value)) continue;
      dropped = true;
      delete node[keyword];
      if (keyword === "patternProperties") delete node.additionalProperties;
    }
    return node;
  });
  return dropped ? mapSchemas(loosened, withoutInversions) : loosened;
}

function withoutInversions(node: JsonObject): JsonObject {
  for (const keyword of INVERTING) delete node[keyword];
  const { oneOf, ...rest } = node;
  return oneOf === undefined ? node : { anyOf: oneOf, ...rest };
}

/** The `$ref` values, other than pointers, that lead somewhere inside the schema. */
function anchorsOf(root: Readonly<JsonObject>): Set<string> {
  const anchors = new Set<string>();
  mapSchemas(root, (node) => {
    if (typeof node.$id === "string") anchors.add(node.$id);
    if (typeof node.$anchor === "string") anchors.add(`#${node.$anchor}`);
    return node;
  });
  return anchors;
}

function isLocalPointer(root: Readonly<JsonObject>, reference: string): boolean {
  try {
    return /^#(\/|$)/.test(reference) && isSchema(atPointer(root, decodeURIComponent(reference.slice(1))));
  } catch {
    return false;
  }
}

function isPattern(source: string): boolean {
  try {
    return Boolean(new RegExp(source, "u"));
  } catch {
    return false;
  }
}
