import { type Catalog, LIST_NAMES, LISTS, type ListName } from "../core/catalog.js";
import { stringifyJson } from "../core/exact-json.js";
import type { JsonObject } from "../core/json.js";

export const LIST_METHODS: ReadonlyMap<string, ListName> = new Map(
  LIST_NAMES.map((list) => [LISTS[list].method, list]),
);

/** Gives a whole list as one page of JSON text, serialised once for each catalog. */
export function listReplies(
  shape: (list: ListName, entries: readonly Readonly<JsonObject>[]) => JsonObject,
): (catalog: Catalog, list: ListName) => string {
  const texts = new WeakMap<object, string>();
  return (catalog, list) => {
    const entries = catalog.lists[list];
    const text = texts.get(entries) ?? stringifyJson(shape(list, entries));
    texts.set(entries, text);
    return text;
  };
}
