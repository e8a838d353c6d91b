import { type Fault, fault } from "../core/outcome.js";
import { didYouMean, excerpt } from "../core/wording.js";
import { plainAlias } from "./names.js";

/** A server that has offered nothing yet. */
export interface Absentee {
  readonly name: string;
  readonly namespace: string;
  readonly reason: string;
}

/** Why a name stands for nothing, and what there is in its place. */
export function missing(kind: string, name: string, known: readonly string[], absent: readonly Absentee[] = []): Fault {
  const quoted = `\`${excerpt(name)}\``;
  const owner = absent.find(
    ({ namespace }) => namespace !== "" && plainAlias(name).startsWith(`${plainAlias(namespace)}_`),
  );
  if (owner)
    return fault("unavailable", `${quoted} cannot be called, since \`${owner.name}\` is not up. ${owner.reason}`);
  // Someone who leaves out the namespace, or asks for a name that two tools contest, is shown the full names.
  const longer = known.filter((other) => other.endsWith(`_${name}`) || other.slice(0, -9) === name).slice(0, 3);
  const hint = longer.length > 0 ? ` Did you mean \`${longer.join("` or `")}\`?` : didYouMean(name, known);
  const unprefixed = absent.find(({ namespace }) => namespace === "");
  const doubt = unprefixed ? ` It may belong to \`${unprefixed.name}\`, which is not up. ${unprefixed.reason}` : "";
  return fault("not_found", `There is no ${kind} ${quoted}.${hint || doubt}`);
}
