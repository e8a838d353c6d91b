import { relative } from "node:path";
import { withInvisiblesShown } from "../catalog/contracts.js";
import { type Drift, driftOf, type Lock, relock, withProposalsAccepted } from "../catalog/lock/lock.js";
import { readLock, writeLock } from "../catalog/lock/lock-file.js";
import { LOCAL } from "../core/caller.js";
import type { LeftOut } from "../core/catalog.js";
import { ConfigError, MeshError } from "../core/errors.js";
import { nameMatcher } from "../core/globs.js";
import { fault } from "../core/outcome.js";
import type { Settings } from "../mesh/config/load.js";
import { type CommonOptions, settingsFrom, withEngine } from "./open.js";
import { plural, print, printJson, table } from "./output.js";

interface LockOptions extends CommonOptions {
  readonly check?: boolean;
  /** Names or globs; `true` for all. */
  readonly accept?: true | string[];
}

export async function run(options: LockOptions): Promise<number> {
  const { check, accept, json } = options;
  const settings = await settingsFrom(options);
  if (settings.lockFile === undefined) throw new ConfigError("The config has `lock: false`.");
  const file = relative(".", settings.lockFile);
  const previous = readLock(file);
  if (!previous && (check || accept))
    throw new MeshError(fault("not_found", `There is no ${file}. Run \`capmesh lock\`.`));

  // Accepting touches no server, so that it can never pin a change that nobody has seen.
  const { lock, leftOut } =
    previous && accept ? { lock: accepted(previous, accept), leftOut: [] } : await askServers(settings, previous);
  const drift = driftOf(previous ?? lock, lock, leftOut);
  if (!check) writeLock(file, lock);

  if (json) printJson({ file, capabilities: lock.size, drift, proposals: proposalsOf(lock) });
  else {
    const summary = check ? verdictOf(drift, file) : `${file} pins ${plural(lock.size, "tool")}.`;
    const changes = accept ? [describeAccepted(drift, lock)] : drift.map(describe);
    print(withInvisiblesShown([...changes, summary, ...(check ? [] : describeProposals(lock))].join("\n\n")));
  }
  return check && drift.length > 0 ? 1 : 0;
}

function askServers(settings: Settings, previous?: Lock): Promise<{ lock: Lock; leftOut: readonly LeftOut[] }> {
  // Every server is asked now, and is heard whatever the old lock says.
  const servers = settings.servers.map((server) => ({ ...server, lazy: false }));
  return withEngine({ ...settings, servers, lockFile: undefined }, async (engine) => {
    const missing = engine.status().filter(({ state }) => state !== "up");
    const { capabilities, leftOut } = engine.directory.current(LOCAL);
    if (missing.length === 0) return { lock: relock(capabilities, previous), leftOut };
    const names = missing.map(({ name }) => `\`${name}\``).join(", ");
    throw new MeshError(
      fault("unavailable", `The contracts of ${names} cannot be read. Every server has to be up, or disabled.`),
    );
  });
}

function accepted(lock: Lock, patterns: true | string[]): Lock {
  if (patterns === true) return withProposalsAccepted(lock, () => true);
  const unmatched = patterns.find((pattern) => ![...lock.keys()].some(nameMatcher([pattern])));
  if (unmatched !== undefined) throw new ConfigError(`The lock has no capability that matches \`${unmatched}\`.`);
  return withProposalsAccepted(lock, nameMatcher(patterns));
}

function proposalsOf(lock: Lock) {
  return [...lock].flatMap(([capability, { effect, proposedEffect }]) =>
    proposedEffect && proposedEffect !== effect ? [{ capability, proposedEffect }] : [],
  );
}

function describe({ capability, changes }: Drift): string {
  const lines = changes.map(
    ({ isBreaking, text }) =>
      `  ${isBreaking ? "breaking  " : "compatible"}  ${text.replaceAll("\n", `\n${" ".repeat(14)}`)}`,
  );
  return [capability, ...lines].join("\n");
}

function describeAccepted(drift: readonly Drift[], lock: Lock): string {
  const rows = drift.map(({ capability }) => [`  ${lock.get(capability)?.effect}`, capability]);
  return rows.length > 0 ? `Accepted:\n${table(rows)}` : "No effect has changed.";
}

function verdictOf(drift: readonly Drift[], file: string): string {
  if (drift.length === 0) return `The servers offer what ${file} pins.`;
  const breaking = drift.filter(({ changes }) => changes.some(({ isBreaking }) => isBreaking)).length;
  return `${plural(drift.length, "tool")} drifted, ${breaking} in a breaking way. Review that, then run \`capmesh lock\`.`;
}

/** The proposals that would change something come first, each with the description to check it by. */
function describeProposals(lock: Lock): string[] {
  const open = [...lock].filter(([, { proposedEffect }]) => proposedEffect);
  if (open.length === 0) return [];
  const rows = (["read", "idempotent", "write"] as const).flatMap((effect) =>
    open
      .filter(([, { proposedEffect }]) => proposedEffect === effect)
      .map(([name, { description }]) => [`  ${effect}`, name, description.trim().split(/(?<=\.)\s|\n/)[0] ?? ""]),
  );
  return [
    "These declare no effect, so they count as writes, which are not sent again after a lost reply.\nThe effect that each seems to have:",
    table(rows),
    "Those are guesses. Accept the ones that are right: capmesh lock --accept [NAME…]",
  ];
}
