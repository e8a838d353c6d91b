import type { Target } from "../core/capability.js";
import type { Catalog, Lists } from "../core/catalog.js";
import type { JsonObject } from "../core/json.js";
import { missing } from "./missing.js";

export interface Viewer {
  /** The target with the providers that the viewer may use, or nothing. */
  usable(target: Target): Target | undefined;
  /** Whether a usable resource is also within its permissions. */
  mayRead(resource: Target, catalog: Catalog): boolean;
  mayHearOf(name: string): boolean;
}

/**
 * The catalog as one role sees it. No list, instruction or hint tells of what the role may not use. Such a name still
 * resolves, so that a call of it is denied and recorded as that.
 */
export function restrictCatalog(whole: Catalog, viewer: Viewer): Catalog {
  const capabilities = whole.capabilities
    .map((tool) => viewer.usable(tool))
    .filter((target) => target?.kind === "tool");
  const aliases = new Set(capabilities.map(({ alias }) => alias));
  const usable = (kind: Target["kind"], name: unknown) => {
    const target = whole.resolve(kind, String(name));
    return target.kind === "fault" ? undefined : viewer.usable(target);
  };
  const shown = (entries: readonly Readonly<JsonObject>[], kind: Target["kind"], field: string) =>
    entries.filter((entry) => usable(kind, entry[field]));

  let lists: Lists | undefined;
  const listsOf = (): Lists => {
    lists ??= {
      tools: whole.lists.tools.filter(({ name }) => aliases.has(String(name))),
      prompts: shown(whole.lists.prompts, "prompt", "name"),
      resources: whole.lists.resources.filter(({ uri }) => {
        const resource = usable("resource", uri);
        return resource && viewer.mayRead(resource, whole);
      }),
      resourceTemplates: shown(whole.lists.resourceTemplates, "resource", "uriTemplate"),
    };
    return lists;
  };
  const servers = new Set(capabilities.flatMap(({ providers }) => providers.map(({ replica }) => replica.server.name)));

  return {
    capabilities,
    leftOut: [],
    get lists() {
      return listsOf();
    },
    instructions: (isShown = () => true) =>
      whole.instructions((server) => isShown(server) && (servers.has(server) || viewer.mayHearOf(`${server}_`))),
    tool(name) {
      const tool = whole.tool(name);
      return tool && aliases.has(tool.alias) ? tool : undefined;
    },
    resolve(kind, name) {
      const target = whole.resolve(kind, name);
      if (target.kind !== "fault" || (target.code !== "not_found" && viewer.mayHearOf(name))) return target;
      const known =
        kind === "tool" ? aliases : kind === "prompt" ? listsOf().prompts.map((prompt) => String(prompt.name)) : [];
      return missing(kind, name, [...known]);
    },
    nameOf: whole.nameOf,
    publicUri: whole.publicUri,
  };
}
