import { asArray, asObject, isObject, type JsonObject } from "../core/json.js";
import { followed } from "./compare.js";

export type ArgumentPath = readonly string[];

/** Deep enough for options inside a list of edits, and shallow enough for a recursive schema. */
const MAX_DEPTH = 4;
const MAX_PATHS = 500;

/** Every argument that a schema names, at any depth. `*` stands for any item of a list. */
export function argumentPathsOf(root: Readonly<JsonObject>): ArgumentPath[] {
  const paths: ArgumentPath[] = [];
  // Level by level, so that the cap drops only the deepest.
  const queue = [{ node: root as unknown, path: [] as ArgumentPath }];
  for (const { node, path } of queue) {
    if (paths.length >= MAX_PATHS || queue.length > MAX_PATHS * 4) break;
    const schema = followed(asObject(node), root);
    for (const branch of [schema.anyOf, schema.oneOf, schema.allOf].flatMap(asArray))
      queue.push({ node: branch, path });
    if (path.length >= MAX_DEPTH) continue;
    if (isObject(schema.items)) queue.push({ node: schema.items, path: [...path, "*"] });
    for (const [name, property] of Object.entries(asObject(schema.properties))) {
      paths.push([...path, name]);
      queue.push({ node: property, path: [...path, name] });
    }
  }
  return paths;
}

export function hasArgument(value: unknown, [key, ...rest]: ArgumentPath): boolean {
  if (key === undefined) return value !== undefined;
  if (key === "*" && Array.isArray(value)) return value.some((item) => hasArgument(item, rest));
  return isObject(value) && Object.hasOwn(value, key) && hasArgument(value[key], rest);
}
