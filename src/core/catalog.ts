import type { Capability, Target } from "./capability.js";
import type { JsonObject } from "./json.js";
import type { Fault } from "./outcome.js";

/** MCP's four lists, each by the key that holds it in a reply. */
export const LISTS = {
  tools: { method: "tools/list", feature: "tools" },
  prompts: { method: "prompts/list", feature: "prompts" },
  resources: { method: "resources/list", feature: "resources" },
  resourceTemplates: { method: "resources/templates/list", feature: "resources" },
} as const;

export type ListName = keyof typeof LISTS;

export const LIST_NAMES = Object.keys(LISTS) as readonly ListName[];

export type Lists = Readonly<Record<ListName, readonly Readonly<JsonObject>[]>>;

export function changeNoticeOf(list: ListName): string {
  return `notifications/${LISTS[list].feature}/list_changed`;
}

export interface LeftOut {
  readonly capability: string;
  readonly provider: string;
  readonly reason: string;
}

/** What is on offer at one moment. It never changes: discovery publishes a new one. */
export interface Catalog {
  readonly capabilities: readonly Capability[];
  /** What servers offer and is not served, for differing from the lock or from the rest of its pool. */
  readonly leftOut: readonly LeftOut[];
  /** As MCP clients see them. */
  readonly lists: Lists;
  /** The instructions of all servers, or of some. */
  instructions(isShown?: (server: string) => boolean): string | undefined;
  /** By name or alias. */
  tool(name: string): Capability | undefined;
  /** The name behind an alias, also of a tool whose server has not been up since the start. */
  nameOf(nameOrAlias: string): string;
  /** What a name or URI stands for, or a `not_found` that says what there is in its place. */
  resolve(kind: Target["kind"], name: string): Target | Fault;
  /** The URI under which callers reach a resource that this namespace calls `uri`. */
  publicUri(namespace: string, uri: string): string;
}
