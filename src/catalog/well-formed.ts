import { isObject, type JsonObject } from "../core/json.js";

type Check = (value: unknown) => boolean;

const isText = (value: unknown) => typeof value === "string";
const isFlag = (value: unknown) => typeof value === "boolean";
const isIcon = (icon: unknown) =>
  isObject(icon) && isText(icon.src) && (icon.sizes === undefined || Array.isArray(icon.sizes));

const TOOL = new Map<string, Check>([
  ["title", isText],
  ["description", isText],
  ["annotations", isObject],
  ["icons", (icons) => Array.isArray(icons) && icons.every(isIcon)],
]);

const ANNOTATIONS = new Map<string, Check>([
  ["title", isText],
  ...["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"].map((hint) => [hint, isFlag] as const),
]);

/**
 * An entry of `tools/list` without its nulls, and without the optional fields that have the wrong type. A strict client
 * refuses the whole list, and so every other server's tools, over one of those. Unknown fields stay.
 */
export function wellFormed(tool: Readonly<JsonObject>): JsonObject {
  const kept = fitting(tool, TOOL);
  return isObject(kept.annotations) ? { ...kept, annotations: fitting(kept.annotations, ANNOTATIONS) } : kept;
}

function fitting(object: Readonly<JsonObject>, shape: ReadonlyMap<string, Check>): JsonObject {
  const fits = ([key, value]: [string, unknown]) =>
    value !== undefined && value !== null && (shape.get(key)?.(value) ?? true);
  return Object.fromEntries(Object.entries(object).filter(fits));
}
