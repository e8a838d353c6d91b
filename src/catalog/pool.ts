import type { Capability, Effect } from "../core/capability.js";
import type { LeftOut } from "../core/catalog.js";
import { EMPTY } from "../core/json.js";
import { type Fault, fault } from "../core/outcome.js";
import type { CapabilitySettings } from "../core/settings.js";
import type { Change } from "../schema/compare.js";
import type { SettingsOf } from "./capabilities.js";
import { breakingChanges, changesOfTerms, gistOf, summaryOf, termsOf } from "./contracts.js";
import type { ListedTool } from "./listing.js";
import { type Lock, placeInPin } from "./lock/lock.js";
import { plainAlias } from "./names.js";
import type { Group, Offer } from "./source.js";
import type { ToolHistory } from "./tool-history.js";

/** What the operator has said about capabilities. */
export interface Rules {
  readonly settingsOf: SettingsOf;
  readonly lock?: Lock;
  readonly history?: ToolHistory;
}

export interface Pool {
  /** The capability, or the reason why none of its offers is served. */
  readonly served: Capability | Fault;
  readonly leftOut: readonly LeftOut[];
}

interface Objection {
  readonly headline: string;
  readonly changes: readonly Change[];
}

const BY_RISK: readonly Effect[] = ["write", "idempotent", "read"];

/** With a lock, the offers that it pins. Without, the first offer and those that can stand in for it. */
export function poolOf(group: Group<ListedTool>, rules: Rules): Pool {
  const { name, offers } = group;
  const pin = rules.lock?.get(name);
  const reference = (pin && offers.find(({ item }) => placeInPin(pin, item.contract) === 0)) ?? offers[0];

  const objectionTo = ({ item: { contract } }: Offer<ListedTool>): Objection | undefined => {
    if (pin && placeInPin(pin, contract) >= 0) return undefined;
    if (pin) return { headline: "It differs from the lock.", changes: changesOfTerms(pin, termsOf(contract)) };
    if (rules.lock) return { headline: "It is not in the lock.", changes: [] };
    const changes = contract === reference.item.contract ? [] : breakingChanges(reference.item.contract, contract);
    return changes.length > 0
      ? { headline: `It cannot stand in for \`${reference.replica.id}\`.`, changes }
      : undefined;
  };

  const objections = offers.map(objectionTo);
  const leftOut = offers.flatMap(({ replica }, index) => {
    const objection = objections[index];
    return objection ? [{ capability: name, provider: replica.id, reason: worded(objection, summaryOf) }] : [];
  });
  const [first, ...others] = offers.filter((_, index) => objections[index] === undefined);
  if (first) {
    const lead = objections[offers.indexOf(reference)] === undefined ? reference : first;
    return { served: capabilityOf({ ...group, offers: [first, ...others] }, lead, rules), leftOut };
  }
  const mend = "An operator has to review it and run `capmesh lock`.";
  const reason = worded(objections[0] as Objection, gistOf);
  return { served: fault("contract_changed", `\`${name}\` is held back. ${reason} ${mend}`), leftOut };
}

function worded({ headline, changes }: Objection, summarize: typeof summaryOf): string {
  return `${headline} ${summarize(changes)}`.trimEnd();
}

function capabilityOf(
  { name, alias, namespace, offers }: Group<ListedTool>,
  lead: Offer<ListedTool>,
  rules: Rules,
): Capability {
  const settings = rules.settingsOf({ name, alias });
  rules.history?.noteAlias({ name, alias });
  const pinned = rules.lock?.get(name)?.effect;
  const effects = offers.map(({ replica, item }) => replica.server.effect ?? pinned ?? item.contract.effect);
  const tags = offers.flatMap(({ replica, item }) => [...replica.server.tags, ...item.contract.tags]);
  const { contract } = lead.item;
  return {
    ...contract,
    kind: "tool",
    name,
    alias,
    namespace,
    effect: settings.effect ?? BY_RISK.find((effect) => effects.includes(effect)) ?? "write",
    tags: [...new Set([...tags, ...(settings.tags ?? [])])],
    providers: offers.map(({ replica, item }) => ({ replica, name: item.listedAs, contract: item.contract })),
    settings,
    // What a server asks for can only deny, so it needs no lock in order to count.
    requires: settings.requires ?? [...new Set(offers.flatMap(({ item }) => item.contract.requires))],
    isPinned: pinned !== undefined,
    removedArguments: rules.history?.removedFrom(namespace, name, contract.inputSchema) ?? [],
  };
}

/** A capability whose servers have not been up since the start. It is not listed, but its fallback can be called. */
export function unprovided(name: string, settings: CapabilitySettings, lock: Lock | undefined): Capability {
  const pin = lock?.get(name);
  return {
    description: "",
    inputSchema: pin?.inputSchema ?? EMPTY,
    outputSchema: undefined,
    definition: EMPTY,
    mirrored: [],
    kind: "tool",
    name,
    alias: plainAlias(name),
    namespace: "",
    effect: settings.effect ?? pin?.effect ?? "write",
    tags: settings.tags ?? [],
    providers: [],
    settings,
    requires: settings.requires ?? pin?.requires ?? [],
    isPinned: pin !== undefined,
    removedArguments: [],
  };
}
