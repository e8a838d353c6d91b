import type { Contract } from "../core/capability.js";
import { LIST_NAMES, type ListName, type Lists } from "../core/catalog.js";
import { stringifyJson } from "../core/exact-json.js";
import { nameMatcher } from "../core/globs.js";
import { asArray, asObject, asString, isObject, type JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import type { ServerPolicy } from "../core/settings.js";
import { loosen } from "../schema/loosen.js";
import { repairInputSchema, repairSchema } from "../schema/repair.js";
import { mirroredArgumentsOf } from "../wire/mcp/headers.js";
import { NAME_KEY, REQUIRES_KEY, TAGS_KEY } from "../wire/mcp/protocol.js";
import { wellFormed } from "./well-formed.js";

/** What a server said that it offers, word for word. */
export interface Offered {
  readonly lists: Lists;
  readonly instructions: string | undefined;
  /** Whether it serves resources, which it may do without listing any. */
  readonly hasResources: boolean;
}

/** What a server offers, ready to be served. */
export interface Listing extends Offered {
  readonly tools: readonly ListedTool[];
  readonly setAside: readonly SetAside[];
}

export interface ListedTool {
  /** The tool's real name, which is another than `listedAs` where the server is a capmesh that shows an alias. */
  readonly name: string;
  readonly listedAs: string;
  readonly contract: Contract;
}

export interface SetAside {
  readonly tool: string;
  readonly reason: string;
}

export const NO_LISTS: Lists = { tools: [], prompts: [], resources: [], resourceTemplates: [] };

/** One unusable tool costs only itself. */
export function prepareListing(offered: Offered, server: Pick<ServerPolicy, "include" | "exclude">): Listing {
  const isIncluded = server.include ? nameMatcher(server.include) : () => true;
  const isExcluded = nameMatcher(server.exclude);
  const tools = new Map<string, ListedTool>();
  const setAside: SetAside[] = [];
  for (const definition of offered.lists.tools) {
    const listedAs = asString(definition.name) ?? "";
    const name = asString(asObject(definition._meta)[NAME_KEY]) || listedAs;
    const names = [name, listedAs];
    if (!names.some(isIncluded) || names.some(isExcluded)) continue;
    try {
      if (listedAs === "") throw new Error("it has no name");
      if (tools.has(name)) throw new Error("the server lists another tool under this name");
      tools.set(name, { name, listedAs, contract: contractOf(definition) });
    } catch (error) {
      setAside.push({ tool: name, reason: messageOf(error) });
    }
  }
  return { ...offered, tools: [...tools.values()], setAside };
}

export function changedLists(before: Lists, after: Lists): ListName[] {
  return LIST_NAMES.filter(
    (list) => before[list] !== after[list] && stringifyJson(before[list]) !== stringifyJson(after[list]),
  );
}

function contractOf({ input_schema, ...listed }: Readonly<JsonObject>): Contract {
  const inputSchema = repairInputSchema(listed.inputSchema ?? input_schema);
  const outputSchema = usableOutputSchema(listed.outputSchema);
  return {
    description: asString(listed.description) ?? "",
    inputSchema,
    outputSchema,
    effect: asObject(listed.annotations).readOnlyHint === true ? "read" : "write",
    tags: asArray(asObject(listed._meta)[TAGS_KEY]).filter((tag) => typeof tag === "string"),
    requires: asArray(asObject(listed._meta)[REQUIRES_KEY]).filter((template) => typeof template === "string"),
    definition: wellFormed({ ...listed, inputSchema, outputSchema }),
    mirrored: mirroredArgumentsOf(inputSchema),
  };
}

/**
 * A tool can be called without an output schema, so one that is past repair is only left out. The rest are loosened,
 * since the official client will not call a tool whose output schema it cannot compile.
 */
function usableOutputSchema(schema: unknown): JsonObject | undefined {
  try {
    return isObject(schema) ? loosen(repairSchema(schema)) : undefined;
  } catch {
    return undefined;
  }
}
