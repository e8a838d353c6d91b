import type { Capability, Item } from "../core/capability.js";
import type { Catalog, Lists } from "../core/catalog.js";
import type { Fault } from "../core/outcome.js";
import { shownTool } from "./capabilities.js";
import { type Absentee, missing } from "./missing.js";
import { plainAlias } from "./names.js";
import { poolOf, type Rules, unprovided } from "./pool.js";
import { ResourceIndex } from "./resources.js";
import { groupByName, type Source } from "./source.js";

export function buildCatalog(sources: readonly Source[], rules: Rules, absent: readonly Absentee[] = []): Catalog {
  const pools = groupByName(sources, ({ tools }) => tools).map((group) => ({ group, ...poolOf(group, rules) }));
  const capabilities = pools.map(({ served }) => served).filter((served) => served.kind === "tool");
  const promptGroups = groupByName(sources, ({ lists }) => lists.prompts);
  const resources = new ResourceIndex(sources);

  const tools = new Map<string, Capability>();
  for (const capability of capabilities) tools.set(capability.name, capability).set(capability.alias, capability);
  const unlisted = new Map<string, Capability | Fault>();
  for (const { group, served } of pools)
    if (served.kind === "fault") unlisted.set(group.name, served).set(group.alias, served);
  const prompts = new Map<string, Item>();
  for (const { name, alias, namespace, offers } of promptGroups) {
    const providers = offers.map(({ replica, item }) => ({ replica, name: String(item.name) }));
    const prompt = { kind: "prompt", name, namespace, effect: "read", providers } as const;
    prompts.set(name, prompt).set(alias, prompt);
  }

  const nameOf = (name: string) => tools.get(name)?.name ?? rules.history?.nameOf(name) ?? name;
  const missingTool = (asked: string) => {
    const cause = missing("tool", asked, [...tools.keys()], absent);
    if (absent.length === 0) return cause;
    const name = nameOf(asked);
    const settings = rules.settingsOf({ name, alias: plainAlias(name) });
    const mayExist = cause.code === "unavailable" || absent.some(({ namespace }) => namespace === "");
    return mayExist && settings.fallback ? unprovided(name, settings, rules.lock) : cause;
  };

  let lists: Lists | undefined;
  return {
    capabilities,
    leftOut: pools.flatMap(({ leftOut }) => leftOut),
    get lists() {
      lists ??= {
        tools: capabilities.map(shownTool),
        prompts: promptGroups.map(({ alias, offers }) => ({ ...offers[0].item, name: alias })),
        resources: resources.resources,
        resourceTemplates: resources.resourceTemplates,
      };
      return lists;
    },
    instructions: (isShown = () => true) =>
      mergedInstructions(sources.filter(({ replica }) => isShown(replica.server.name))),
    tool: (name) => tools.get(name),
    nameOf,
    resolve(kind, name) {
      if (kind === "resource") return resources.resolve(name);
      if (kind === "prompt") return prompts.get(name) ?? missing(kind, name, [...prompts.keys()], absent);
      return tools.get(name) ?? unlisted.get(name) ?? missingTool(name);
    },
    publicUri: (namespace, uri) => resources.publicUri(namespace, uri),
  };
}

/** Instructions name tools as their own server does, so each server's are headed by its prefix. */
function mergedInstructions(sources: readonly Source[]): string | undefined {
  const sections = sources.flatMap(({ replica: { server }, listing: { instructions } }) => {
    if (!instructions?.trim()) return [];
    if (server.namespace === "") return [instructions];
    return [
      `# ${server.namespace}\n\nThese tools' names begin with \`${plainAlias(server.namespace)}_\`.\n\n${instructions}`,
    ];
  });
  return [...new Set(sections)].join("\n\n") || undefined;
}
