import { relative } from "node:path";
import { nameMatcher } from "../catalog/listing.js";
import { type Drift, driftOf, type Lock, relock, withProposalsAccepted } from "../catalog/lock/lock.js";
import { readLock, writeLock } from "../catalog/lock/lock-file.js";
import { LOCAL } from "../core/caller.js";
import { ConfigError, MeshError } from "../core/errors.js";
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
  const lock = previous && accept ? accepted(previous, accept) : await lockOfServers(settings, previous);
  const drift = driftOf(previous ?? lock, lock);
  if (!check) writeLock(file, lock);
  const proposals = [...lock].flatMap(([capability, { effect, proposedEffect }]) =>
    proposedEffect && proposedEffect !== effect ? [{ capability, proposedEffect }] : [],
  );

  if (json) printJson({ file, capabilities: lock.size, drift, proposals });
  else if (check)
    print(drift.length > 0 ? `${describe(drift)}\n\n${verdictOf(drift)}` : `The servers offer what ${file} pins.`);
  else {
    if (drift.length > 0 && !accept) print(`${describe(drift)}\n`);
    print(`${file} pins ${plural(lock.size, "tool")}.`);
    printProposals(lock);
  }
  return check && drift.length > 0 ? 1 : 0;
}

function lockOfServers(settings: Settings, previous: Lock | undefined): Promise<Lock> {
  // Every server is asked now, and is heard whatever the old lock says.
  const servers = settings.servers.map((server) => ({ ...server, lazy: false }));
  return withEngine({ ...settings, servers, lockFile: undefined }, async (engine) => {
    const missing = engine.status().filter(({ state }) => state !== "up");
    if (missing.length === 0) return relock(engine.directory.current(LOCAL).capabilities, previous);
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

function describe(drift: readonly Drift[]): string {
  const lines = drift.flatMap(({ capability, changes }) => [
    capability,
    ...changes.map(
      ({ isBreaking, text }) =>
        `  ${isBreaking ? "breaking  " : "compatible"}  ${text.replaceAll("\n", `\n${" ".repeat(14)}`)}`,
    ),
  ]);
  return lines.join("\n");
}

function verdictOf(drift: readonly Drift[]): string {
  const breaking = drift.filter(({ changes }) => changes.some(({ isBreaking }) => isBreaking)).length;
  return `${plural(drift.length, "tool")} drifted, ${breaking} in a breaking way. Review that, then run \`capmesh lock\`.`;
}

function printProposals(lock: Lock): void {
  const rows = [...lock].flatMap(([name, { proposedEffect }]) =>
    proposedEffect ? [[`  ${name}`, proposedEffect]] : [],
  );
  if (rows.length === 0) return;
  print(
    `\nThese do not declare their effect, so they count as writes, which are not sent again after a lost reply.\n` +
      `The effects proposed here are guessed from their names:\n\n${table(rows)}\n\n` +
      "Check them, and accept those that are right: capmesh lock --accept [NAME…]",
  );
}
