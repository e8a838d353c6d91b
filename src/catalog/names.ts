import { digest } from "../core/digest.js";

const MAX_ALIAS_LENGTH = 64;
const SUFFIX_LENGTH = 8;

export interface Named {
  readonly name: string;
  readonly alias: string;
}

/** One of a set in which no two are equal. */
interface Item {
  readonly namespace: string;
  readonly local: string;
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
export function assignNames(items: readonly Item[]): Named[] {
  const wanted = items.map(({ namespace, local }) => qualifiedName(namespace, local));
  const nameCounts = countOf(wanted);
  const aliasCounts = countOf(wanted.map(plainAlias));
  let named = items.map((item, index) => {
    const name = wanted[index] as string;
    const alias = plainAlias(name);
    const isShared = nameCounts.get(name) !== 1;
    const isFree = !isShared && (alias === name || aliasCounts.get(alias) === 1);
    return isFree && alias.length <= MAX_ALIAS_LENGTH ? { name, alias } : suffixed(item, isShared);
  });
  // A server may list a tool under the very form that a suffix has made. Then both give way.
  for (let round = 1; ; round++) {
    const counts = countOf(named.flatMap(({ name, alias }) => (name === alias ? [name] : [name, alias])));
    const isContested = ({ name, alias }: Named) => counts.get(name) !== 1 || counts.get(alias) !== 1;
    if (!named.some(isContested)) return named;
    named = named.map((each, index) => (isContested(each) ? suffixed(items[index] as Item, true, round) : each));
  }
}

function suffixed({ namespace, local }: Item, renames: boolean, ...salt: number[]): Named {
  const name = qualifiedName(namespace, local);
  const suffix = `_${digest([namespace, local, ...salt]).slice(0, SUFFIX_LENGTH)}`;
  const alias = plainAlias(name).slice(0, MAX_ALIAS_LENGTH - suffix.length) + suffix;
  return { name: renames ? name + suffix : name, alias };
}

function countOf(names: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name, (counts.get(name) ?? 0) + 1);
  return counts;
}
