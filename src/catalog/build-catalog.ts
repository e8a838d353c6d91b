import type { Capability, Item, Target } from "../core/capability.js";
import type { Catalog, Lists } from "../core/catalog.js";
import { type Fault, fault } from "../core/outcome.js";
import { didYouMean, excerpt } from "../core/wording.js";
import { shownTool } from "./capabilities.js";
import { plainAlias } from "./names.js";
import { poolOf, type Rules, unprovided } from "./pool.js";
import { ResourceIndex } from "./resources.js";
import { groupByName, type Source } from "./source.js";

/** A server that has offered nothing yet. */
export interface Absentee {
  readonly name: string;
  readonly namespace: string;
  readonly reason: string;
}

export function buildCatalog(sources: readonly Source[], rules: Rules, absent: readonly Absentee[] = []): Catalog {
  const pools = groupByName(sources, ({ tools }) => tools).map((group) => ({ group, ...poolOf(group, rules) }));
  const capabilities = pools.map(({ served }) => served).filter((served) => served.kind === "tool");
  const promptGroups = groupByName(sources, ({ lists }) => lists.prompts);
  const resources = new ResourceIndex(sources);

  const tools = new Map<string, Capability>();
  for (const capability of capabilities) tools.set(capability.name, capability).set(capability.alias, capability);
  const unlisted = new Map<string, Capability | Fault>();
  for (const name of absent.length > 0 ? (rules.withFallback ?? []) : []) {
    const standIn = unprovided(name, rules.settingsOf({ name, alias: plainAlias(name) }), rules.lock);
    unlisted.set(name, standIn).set(standIn.alias, standIn);
  }
  for (const { group, served } of pools)
    if (served.kind === "fault") unlisted.set(group.name, served).set(group.alias, served);
  const prompts = new Map<string, Item>();
  for (const { name, alias, namespace, offers } of promptGroups) {
    const providers = offers.map(({ replica, item }) => ({ replica, name: String(item.name) }));
    const prompt = { kind: "prompt", name, namespace, effect: "read", providers } as const;
    prompts.set(name, prompt).set(alias, prompt);
  }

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
    instructions: mergedInstructions(sources),
    tool: (name) => tools.get(name),
    resolve(kind, name) {
      if (kind === "resource") return resources.resolve(name);
      if (kind === "prompt") return prompts.get(name) ?? missing(kind, name, prompts, absent);
      return tools.get(name) ?? unlisted.get(name) ?? missing(kind, name, tools, absent);
    },
    publicUri: (namespace, uri) => resources.publicUri(namespace, uri),
  };
}

function missing(kind: string, name: string, known: ReadonlyMap<string, Target>, absent: readonly Absentee[]): Fault {
  const quoted = `\`${excerpt(name)}\``;
  const owner = absent.find(
    ({ namespace }) => namespace !== "" && plainAlias(name).startsWith(`${plainAlias(namespace)}_`),
  );
  if (owner)
    return fault("unavailable", `${quoted} cannot be called, since \`${owner.name}\` is not up. ${owner.reason}`);
  // Someone who leaves out the namespace, or asks for a name that two tools contest, is shown the full names.
  const longer = [...known.keys()]
    .filter((other) => other.endsWith(`_${name}`) || other.slice(0, -9) === name)
    .slice(0, 3);
  const hint = longer.length > 0 ? ` Did you mean \`${longer.join("` or `")}\`?` : didYouMean(name, known.keys());
  const unprefixed = absent.find(({ namespace }) => namespace === "");
  const doubt = unprefixed ? ` It may belong to \`${unprefixed.name}\`, which is not up. ${unprefixed.reason}` : "";
  return fault("not_found", `There is no ${kind} ${quoted}.${hint || doubt}`);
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
