import type { Capability, Contract, Effect } from "../../core/capability.js";
import type { LeftOut } from "../../core/catalog.js";
import { asObject } from "../../core/json.js";
import type { Change } from "../../schema/compare.js";
import { changesOfTerms, digestOfTerms, schemaChanges, type Terms, termsOf } from "../contracts.js";
import { proposeEffect } from "./propose-effect.js";

export interface Pin extends Terms {
  readonly effect: Effect;
  /** For a tool that does not declare its effect. It counts for nothing until it is copied to `effect`. */
  readonly proposedEffect?: Effect;
  /** The terms of the capability's other providers, where they differ. */
  readonly variants?: readonly Terms[];
}

/** The pins, by capability. */
export type Lock = ReadonlyMap<string, Pin>;

const digests = new WeakMap<object, string>();

function cachedDigest(owner: object, terms: () => Terms): string {
  const known = digests.get(owner) ?? digestOfTerms(terms());
  digests.set(owner, known);
  return known;
}

/** 0 if the contract is the pinned one, more if it is a pinned variant, and -1 if it is not pinned. */
export function placeInPin(pin: Pin, contract: Contract): number {
  const offered = cachedDigest(contract, () => termsOf(contract));
  return [pin, ...(pin.variants ?? [])].findIndex((terms) => cachedDigest(terms, () => terms) === offered);
}

/** The lock for these capabilities. What a person decided about an effect stands as long as the schemas do. */
export function relock(capabilities: readonly Capability[], previous: Lock = new Map()): Lock {
  const sorted = capabilities.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return new Map(sorted.map((capability) => [capability.name, pinOf(capability, previous.get(capability.name))]));
}

export function withProposalsAccepted(lock: Lock, isChosen: (name: string) => boolean): Lock {
  const accepted = ({ proposedEffect, ...pin }: Pin): Pin => ({ ...pin, effect: proposedEffect ?? pin.effect });
  return new Map([...lock].map(([name, pin]) => [name, isChosen(name) ? accepted(pin) : pin]));
}

export interface Drift {
  readonly capability: string;
  readonly changes: readonly Change[];
}

/** A provider that is left out of its pool is in neither lock, and has drifted all the same. */
export function driftOf(before: Lock, after: Lock, leftOut: readonly LeftOut[]): Drift[] {
  const names = [...new Set([...before.keys(), ...after.keys()])].sort();
  const all = names.map((capability) => ({
    capability,
    changes: [
      ...changesOfPin(before.get(capability), after.get(capability)),
      ...leftOut
        .filter((each) => each.capability === capability)
        .map(({ provider, reason }) => ({ isBreaking: true, text: `\`${provider}\` is left out. ${reason}` })),
    ],
  }));
  return all.filter(({ changes }) => changes.length > 0);
}

/** Whether neither the config nor the tool says what it does, so that it counts as a write for want of better. */
export function isUndeclared({ settings, providers }: Capability): boolean {
  const isSilent = providers.some(
    ({ replica, contract }) =>
      !replica.server.effect && typeof asObject(contract?.definition.annotations).readOnlyHint !== "boolean",
  );
  return settings?.effect === undefined && isSilent;
}

function pinOf(capability: Capability, previous: Pin | undefined): Pin {
  const all = capability.providers.flatMap(({ contract }) => (contract ? [termsOf(contract)] : []));
  const [terms, ...variants] = [...new Map(all.map((each) => [digestOfTerms(each), each])).values()] as [
    Terms,
    ...Terms[],
  ];
  return { ...effectsOf(capability, terms, previous), ...terms, variants: variants.length > 0 ? variants : undefined };
}

function effectsOf(
  capability: Capability,
  terms: Terms,
  previous: Pin | undefined,
): Pick<Pin, "effect" | "proposedEffect"> {
  const { effect, settings, providers } = capability;
  if (settings?.effect || providers.some(({ replica }) => replica.server.effect)) return { effect };
  const isSame =
    previous && schemaChanges(previous, terms).length === 0 && readOnlyHintOf(previous) === readOnlyHintOf(terms);
  if (isSame) {
    const isSettled = previous.effect !== effect;
    return { effect: previous.effect, proposedEffect: isSettled ? undefined : previous.proposedEffect };
  }
  if (!isUndeclared(capability)) return { effect };
  return {
    effect,
    proposedEffect: previous && previous.effect !== effect ? previous.effect : proposeEffect(capability),
  };
}

function readOnlyHintOf({ annotations }: Terms): unknown {
  return asObject(annotations).readOnlyHint;
}

function changesOfPin(before: Pin | undefined, after: Pin | undefined): Change[] {
  if (!after) return [{ isBreaking: true, text: "It is gone." }];
  if (!before) return [{ isBreaking: false, text: `It is new.\n+ ${JSON.stringify(after.description)}` }];
  const pinned = new Set([before, ...(before.variants ?? [])].map(digestOfTerms));
  const unpinned = [after, ...(after.variants ?? [])].filter((terms) => !pinned.has(digestOfTerms(terms)));
  const changes = unpinned.flatMap((terms) => changesOfTerms(before, terms));
  if (before.effect === after.effect) return changes;
  return [
    ...changes,
    { isBreaking: after.effect !== "read", text: `The effect is ${after.effect}, not ${before.effect}.` },
  ];
}
