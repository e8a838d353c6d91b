// Servers list schemas that are not quite JSON Schema, and one such tool makes a strict client refuse the whole list.
import { isEmpty, isObject, type JsonObject, mapValues } from "../core/json.js";
import { excerpt } from "../core/wording.js";
import { isSchema, mapSchemas } from "./subschemas.js";

const TYPES = new Set(["string", "number", "integer", "boolean", "object", "array", "null"]);

const SYNONYMS = new Map(
  Object.entries({
    string: ["str", "text"],
    integer: ["int", "long", "int32", "int64"],
    number: ["float", "double", "decimal"],
    boolean: ["bool"],
    object: ["dict", "map"],
    array: ["list"],
    null: ["none"],
  }).flatMap(([type, names]) => [type, ...names].map((name) => [name, type] as const)),
);

/** Keywords that hold a schema, and that nobody would name an argument. */
const ROOT_APPLICATORS = ["additionalProperties", "patternProperties", "propertyNames", "unevaluatedProperties"];

/**
 * The input schema that the server must have meant.
 * @throws Error that says what is wrong, where more than one reading is possible.
 */
export function repairInputSchema(schema: unknown): JsonObject {
  if (schema === undefined || schema === null) return { type: "object" };
  if (!isObject(schema)) throw new Error("its input schema is not an object");
  const repaired = repairSchema(isBareProperties(schema) ? { properties: schema } : schema);
  if (repaired.type === undefined) return { type: "object", ...repaired };
  if (![repaired.type].flat().includes("object")) {
    throw new Error(`its arguments have the type ${JSON.stringify(repaired.type)}, but they must be an object`);
  }
  return { ...repaired, type: "object" };
}

/** @throws Error that says what is wrong, where more than one reading is possible. */
export function repairSchema(schema: Readonly<JsonObject>): JsonObject {
  return mapSchemas(schema, (node) => {
    if (typeof node.$schema !== "string") delete node.$schema;
    if (node.type === "any" || node.type === null) delete node.type;
    if (node.type !== undefined) node.type = Array.isArray(node.type) ? node.type.map(typeOf) : typeOf(node.type);
    if (node.required === null || typeof node.required === "boolean") delete node.required;
    if (typeof node.required === "string") node.required = [node.required];
    if (node.required !== undefined && !isNames(node.required)) {
      throw new Error("`required` in its schema is not a list of names");
    }
    // PHP writes an empty map as an empty list.
    if (node.properties === null || (Array.isArray(node.properties) && node.properties.length === 0)) {
      node.properties = {};
    }
    if (isObject(node.properties)) repairProperties(node, node.properties);
    else if (node.properties !== undefined) throw new Error("`properties` in its schema is not an object");
    return node;
  });
}

/** `{ city: { type: "string" } }`: the properties, with no schema around them. */
function isBareProperties(schema: JsonObject): boolean {
  if (isEmpty(schema) || !Object.values(schema).every(isObject)) return false;
  if (ROOT_APPLICATORS.some((keyword) => keyword in schema)) return false;
  const { properties, $defs, definitions } = schema;
  return [properties, $defs, definitions].every((map) => !isObject(map) || !Object.values(map).every(isSchema));
}

function typeOf(name: unknown): string {
  if (TYPES.has(name as string)) return name as string;
  const type = SYNONYMS.get(name === null ? "null" : String(name).toLowerCase());
  if (type === undefined) throw new Error(`its schema has the unknown type ${excerpt(JSON.stringify(name), 60)}`);
  return type;
}

function isNames(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((name) => typeof name === "string");
}

function repairProperties(node: JsonObject, properties: JsonObject): void {
  // A list of the other properties' names is the object's `required`, one level too deep.
  const { required: strayed, ...others } = properties;
  const hasStrayed = isNames(strayed) && strayed.every((name) => Object.hasOwn(others, name));
  const required = hasStrayed ? [...strayed] : [];
  node.properties = mapValues(hasStrayed ? others : properties, (property, name) => {
    if (typeof property === "string" && name !== "type" && SYNONYMS.has(property)) return { type: property };
    if (!isSchema(property)) throw new Error(`the property \`${name}\` in its schema is not a schema`);
    if (typeof property === "boolean") return property ? {} : { not: {} };
    if (typeof property.required !== "boolean") return property;
    // Draft 3 said `required: true` on the property itself.
    const { required: isRequired, ...rest } = property;
    if (isRequired) required.push(name);
    return rest;
  });
  if (required.length > 0) node.required = [...new Set([node.required ?? [], required].flat())];
}
