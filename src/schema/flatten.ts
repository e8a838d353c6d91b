// Brings a schema that is put together from parts into one piece, whose keywords can be read directly.
import { canonicalJson } from "../core/digest.js";
import { asArray, asObject, EMPTY, isEmpty, isObject, type JsonObject } from "../core/json.js";
import { atPointer, mapSchemas } from "./subschemas.js";

export type Schema = Readonly<JsonObject>;

/** Keywords that tell a reader something, and refuse no value. */
export const NOTES = ["description", "title", "default"];

const MAX_DEPTH = 32;
const NOTHING: Schema = { enum: [] };

/** With its `$ref` and `allOf` merged into it. What cannot be merged is left under those keywords. */
export function flattened(node: unknown, root: Schema, depth = 0, included = new Set<unknown>()): Schema {
  // A part says no more the second time, and parts that each name many others would multiply the work.
  if (included.has(node)) return EMPTY;
  included.add(node);
  const schema = node === false ? NOTHING : asObject(node);
  const { $ref, allOf, ...own } = schema;
  const target = targetOf($ref, root);
  const isReadable = $ref === undefined || target !== undefined;
  if (!isReadable || depth > MAX_DEPTH) return schema;
  const parts = [...(target === undefined ? [] : [target]), ...asArray(allOf)];
  return parts.reduce<Schema>((whole, part) => merged(whole, flattened(part, root, depth + 1, included)), own);
}

export function isUnion({ anyOf, oneOf }: Schema): boolean {
  return Array.isArray(anyOf ?? oneOf);
}

/** The forms that a flattened schema allows: the branches of its union, or one for each of its types. */
export function formsOf(schema: Schema): unknown[] {
  const keyword = schema.anyOf ? "anyOf" : "oneOf";
  const shared = Object.fromEntries(Object.entries(schema).filter(([key]) => key !== keyword && !NOTES.includes(key)));
  if (!isUnion(schema)) return Array.isArray(shared.type) ? shared.type.map((type) => ({ ...shared, type })) : [shared];
  return asArray(schema[keyword]).map((branch) =>
    isEmpty(shared) ? branch : { ...shared, allOf: [branch, ...asArray(shared.allOf)] },
  );
}

/** All that a part refers to, directly or not. Two parts that are written alike may still differ there. */
export function referredBy(part: Schema, root: Schema, found = new Map<unknown, unknown>()): unknown[] {
  mapSchemas(part, (node) => {
    if (node.$ref === undefined || found.has(node.$ref)) return node;
    const target = targetOf(node.$ref, root);
    found.set(node.$ref, target);
    referredBy(asObject(target), root, found);
    return node;
  });
  return [...found.values()];
}

function targetOf($ref: unknown, root: Schema): unknown {
  return typeof $ref === "string" && /^#(\/|$)/.test($ref) ? atPointer(root, $ref.slice(1)) : undefined;
}

/** A schema for the values that both accept. */
function merged(outer: Schema, inner: Schema): Schema {
  const whole: JsonObject = { ...inner, ...outer };
  const apart = [...asArray(outer.allOf), ...asArray(inner.allOf)];
  for (const [keyword, value] of Object.entries(inner)) {
    if (keyword === "allOf" || NOTES.includes(keyword) || canonicalJson(value) === canonicalJson(whole[keyword]))
      continue;
    if (keyword === "required") whole.required = [...new Set([...asArray(outer.required), ...asArray(value)])];
    else if (keyword === "properties") whole.properties = mergedFields(asObject(outer.properties), asObject(value));
    else apart.push({ [keyword]: value });
  }
  // `additionalProperties` speaks of the fields that stand beside it, and not of another part's.
  for (const { properties, additionalProperties } of [outer, inner]) {
    const limitsOthers = additionalProperties === false || isObject(additionalProperties);
    if (limitsOthers && properties !== whole.properties) apart.push({ properties, additionalProperties });
  }
  return apart.length > 0 ? { ...whole, allOf: apart } : whole;
}

function mergedFields(outer: Schema, inner: Schema): Schema {
  const inBoth = Object.keys(inner).filter((name) => Object.hasOwn(outer, name));
  return {
    ...outer,
    ...inner,
    ...Object.fromEntries(inBoth.map((name) => [name, { allOf: [outer[name], inner[name]] }])),
  };
}
