import { asArray, asObject, isObject, type JsonObject } from "../core/json.js";
import { flattened } from "./flatten.js";

export type ArgumentPath = readonly string[];

/** Deep enough for options inside a list of edits, and shallow enough for a recursive schema. */
const MAX_DEPTH = 4;
const MAX_PATHS = 500;

export interface ArgumentPaths {
  /** Every argument that the schema names, at any depth. `*` stands for any item of a list. */
  readonly named: readonly ArgumentPath[];
  /** The objects that name no field and say that they take any. */
  readonly maps: readonly ArgumentPath[];
}

export function argumentPathsOf(root: Readonly<JsonObject>): ArgumentPaths {
  const named: ArgumentPath[] = [];
  const maps: ArgumentPath[] = [];
  // Level by level, so that the cap drops only the deepest.
  const queue = [{ node: root as unknown, path: [] as ArgumentPath }];
  for (const { node, path } of queue) {
    if (named.length >= MAX_PATHS || queue.length > MAX_PATHS * 4) break;
    const schema = flattened(node, root);
    const fields = Object.entries(asObject(schema.properties));
    if (fields.length === 0 && schema.additionalProperties) maps.push(path);
    for (const branch of [schema.anyOf, schema.oneOf, schema.allOf].flatMap(asArray))
      queue.push({ node: branch, path });
    if (path.length >= MAX_DEPTH) continue;
    if (isObject(schema.items)) queue.push({ node: schema.items, path: [...path, "*"] });
    for (const [name, field] of fields) {
      named.push([...path, name]);
      queue.push({ node: field, path: [...path, name] });
    }
  }
  return { named, maps };
}

export function isInside(path: ArgumentPath, parent: ArgumentPath): boolean {
  return path.length > parent.length && parent.every((key, index) => key === path[index]);
}

export function hasArgument(value: unknown, [key, ...rest]: ArgumentPath): boolean {
  if (key === undefined) return value !== undefined;
  if (key === "*" && Array.isArray(value)) return value.some((item) => hasArgument(item, rest));
  return isObject(value) && Object.hasOwn(value, key) && hasArgument(value[key], rest);
}
