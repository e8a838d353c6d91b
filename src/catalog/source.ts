import type { Replica } from "../core/capability.js";
import type { Listing } from "./listing.js";
import { assignNames, type Named } from "./names.js";

/** One replica, and what it offers. */
export interface Source {
  readonly replica: Replica;
  readonly listing: Listing;
}

export interface Offer<Item> {
  readonly replica: Replica;
  readonly item: Item;
}

/** Everything that is offered under one name in one namespace, in config order. */
export interface Group<Item> extends Named {
  readonly namespace: string;
  readonly offers: readonly [Offer<Item>, ...Offer<Item>[]];
}

/** Offers are pooled only inside a namespace: staging and production never stand in for each other. */
export function groupByName<Item extends { readonly name?: unknown }>(
  sources: readonly Source[],
  itemsOf: (listing: Listing) => readonly Item[],
): Group<Item>[] {
  const groups = new Map<string, { namespace: string; local: string; offers: [Offer<Item>, ...Offer<Item>[]] }>();
  for (const { replica, listing } of sources) {
    const { namespace } = replica.server;
    for (const item of itemsOf(listing)) {
      if (typeof item.name !== "string") continue;
      const key = `${namespace.length}:${namespace}${item.name}`;
      const group = groups.get(key);
      if (group) group.offers.push({ replica, item });
      else groups.set(key, { namespace, local: item.name, offers: [{ replica, item }] });
    }
  }
  const names = assignNames([...groups.values()]);
  return [...groups.values()].map(({ namespace, offers }, index) => ({
    ...(names[index] as Named),
    namespace,
    offers,
  }));
}
