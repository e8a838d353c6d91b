import { digest } from "../core/digest.js";

const MAX_ALIAS_LENGTH = 64;
const SUFFIX_LENGTH = 8;

export interface Named {
  readonly name: string;
  readonly alias: string;
}

export function qualifiedName(namespace: string, local: string): string {
  return namespace === "" ? local : `${namespace}_${local}`;
}

export function plainAlias(name: string): string {
  return name.replace(/[^A-Za-z0-9_-]/g, "_");
}

/**
 * Gives each item a distinct name and alias. Where two would meet, neither keeps the contested form, unless it is the
 * very name of just one of them: a call then fails rather than reach a tool that it did not mean. A suffix depends on
 * its own item alone, so it is the same at every start.
 */
export function assignNames(items: readonly { namespace: string; local: string }[]): Named[] {
  const wanted = items.map(({ namespace, local }) => qualifiedName(namespace, local));
  const nameCounts = countOf(wanted);
  const aliasCounts = countOf(wanted.map(plainAlias));
  return items.map(({ namespace, local }, index) => {
    const name = wanted[index] as string;
    const alias = plainAlias(name);
    const isShared = nameCounts.get(name) !== 1;
    const isFree = !isShared && (alias === name || aliasCounts.get(alias) === 1);
    if (isFree && alias.length <= MAX_ALIAS_LENGTH) return { name, alias };
    const suffix = `_${digest([namespace, local]).slice(0, SUFFIX_LENGTH)}`;
    return { name: isShared ? name + suffix : name, alias: alias.slice(0, MAX_ALIAS_LENGTH - suffix.length) + suffix };
  });
}

function countOf(names: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}
