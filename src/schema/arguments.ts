import type { ErrorObject } from "ajv";
import { parseJson } from "../core/exact-json.js";
import type { JsonObject } from "../core/json.js";
import { explain } from "./explain.js";
import { pathOf } from "./subschemas.js";
import { validatorOf } from "./validator.js";

/** Bounds the validations of one call, each of which reads all of its arguments. */
const MAX_PARSED_FIELDS = 16;

/**
 * The arguments to send, or a sentence that says which field is wrong. Models often write an object or a list as JSON
 * text; such text is parsed where the schema forbids a string and the parsed value is valid.
 */
export function checkArguments(
  schema: Readonly<JsonObject>,
  given: Readonly<JsonObject>,
): Readonly<JsonObject> | string {
  const validator = validatorOf(schema);
  let candidate = given;
  for (let parsed = 0; ; parsed++) {
    const errors = validator.check(candidate);
    if (!errors) return candidate;
    const mended = parsed < MAX_PARSED_FIELDS ? withTextParsed(candidate, errors) : undefined;
    if (!mended) return explain(errors);
    candidate = mended;
  }
}

function withTextParsed(value: Readonly<JsonObject>, errors: readonly ErrorObject[]): JsonObject | undefined {
  const wrong = errors.find(({ keyword, data }) => keyword === "type" && /^\s*[[{]/.test(asText(data)));
  if (!wrong) return undefined;
  // Any other complaint at the same place comes from a branch that does take strings.
  const takesStrings = errors.some(
    ({ instancePath, keyword }) => instancePath === wrong.instancePath && !["type", "anyOf", "oneOf"].includes(keyword),
  );
  if (takesStrings) return undefined;
  try {
    return replaced(value, pathOf(wrong.instancePath), parseJson(asText(wrong.data))) as JsonObject;
  } catch {
    return undefined;
  }
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function replaced(container: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  if (key === undefined) return value;
  if (Array.isArray(container)) return container.with(Number(key), replaced(container[Number(key)], rest, value));
  const object = container as JsonObject;
  return { ...object, [key]: replaced(object[key], rest, value) };
}
