import { isObject, type JsonObject, mapValues } from "../core/json.js";

/** Keywords whose value is a schema, or a list of schemas. */
const APPLICATORS = new Set([
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "propertyNames", "contains"],
  ...["items", "prefixItems", "additionalItems", "unevaluatedItems", "additionalProperties", "unevaluatedProperties"],
]);

/** Keywords whose value is a schema for each of several names. */
const SCHEMA_MAPS = new Set([
  ...["properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"],
]);

/**
 * A copy with `rewrite` applied to the schema and then to each schema inside the result. Data that merely looks like a
 * schema, under `default`, `const` or `enum`, is left alone.
 */
export function mapSchemas(schema: Readonly<JsonObject>, rewrite: (schema: JsonObject) => JsonObject): JsonObject {
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit);
    return isObject(value) ? mapSchemas(value, rewrite) : value;
  };
  const rewritten = rewrite({ ...schema });
  for (const keyword in rewritten) {
    const value = rewritten[keyword];
    if (APPLICATORS.has(keyword)) rewritten[keyword] = visit(value);
    else if (SCHEMA_MAPS.has(keyword) && isObject(value)) rewritten[keyword] = mapValues(value, visit);
  }
  return rewritten;
}

export function isSchema(value: unknown): value is JsonObject | boolean {
  return isObject(value) || typeof value === "boolean";
}

/** Follows a JSON Pointer such as `/$defs/item`. */
export function atPointer(root: unknown, pointer: string): unknown {
  return pathOf(pointer).reduce<unknown>(
    (node, key) => (typeof node === "object" && node && Object.hasOwn(node, key) ? Reflect.get(node, key) : undefined),
    root,
  );
}

export function pathOf(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
}
