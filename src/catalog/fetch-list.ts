import { type Call, createCall } from "../core/call.js";
import { LISTS, type ListName } from "../core/catalog.js";
import type { Handler } from "../core/handler.js";
import { asArray, isObject, type JsonObject } from "../core/json.js";
import { MAX_LIST_PAGES } from "../core/limits.js";
import { type Fault, fault } from "../core/outcome.js";
import { METHOD_NOT_FOUND } from "../wire/json-rpc.js";

export type Asker = Pick<Call, "caller" | "cancellation" | "clientCapabilities">;

export interface Fetched {
  readonly kind: "list";
  readonly entries: readonly JsonObject[];
  /** Infinite where the server names no positive one. */
  readonly ttlMs: number;
}

/** Every page of one list. A server that lacks the method has an empty list. */
export async function fetchList(handle: Handler, list: ListName, asker: Asker): Promise<Fetched | Fault> {
  const { method } = LISTS[list];
  const pages: JsonObject[][] = [];
  const cursors = new Set<string>();
  let ttlMs = Number.POSITIVE_INFINITY;
  for (let cursor: string | undefined; pages.length < MAX_LIST_PAGES; ) {
    const outcome = await handle(createCall({ ...asker, method, params: { cursor } }));
    if (outcome.kind === "fault" && outcome.error?.code === METHOD_NOT_FOUND) break;
    // An empty cursor is valid, but some servers mean "no more" by it, and refuse to take it back.
    if (outcome.kind === "fault" && outcome.error && cursor === "") break;
    if (outcome.kind === "fault") return outcome;
    if (outcome.kind !== "result") return fault("upstream_error", `The server did not answer ${method} with a list.`);

    const { result } = outcome;
    pages.push(asArray(result[list]).filter(isObject));
    if (typeof result.ttlMs === "number" && result.ttlMs > 0) ttlMs = Math.min(ttlMs, result.ttlMs);
    if (typeof result.nextCursor !== "string" || cursors.has(result.nextCursor)) break;
    cursor = result.nextCursor;
    cursors.add(cursor);
  }
  // A server that ignores the cursor gives its first page twice.
  const seen = new Set<unknown>();
  const idOf = (entry: JsonObject) => entry.uri ?? entry.uriTemplate ?? entry.name;
  const entries = pages.flatMap((page) => {
    const fresh = page.filter((entry) => !seen.has(idOf(entry)));
    for (const entry of fresh) seen.add(idOf(entry));
    return fresh;
  });
  return { kind: "list", entries, ttlMs };
}
