import { isUndeclared } from "../catalog/lock/lock.js";
import { readLock } from "../catalog/lock/lock-file.js";
import type { Member } from "../catalog/member.js";
import { LOCAL } from "../core/caller.js";
import type { Capability } from "../core/capability.js";
import type { Engine } from "../mesh/engine.js";
import type { ReplicaStatus, ServerStatus } from "../mesh/status.js";
import { validatorOf } from "../schema/validator.js";
import { type CommonOptions, settingsFrom, withEngine } from "./open.js";
import { complain, plural, print, printJson } from "./output.js";

const UNDECLARED =
  "Such a tool counts as a write, which is not sent again after a lost reply.\n" +
  "Set `effect` in the config, or let `capmesh lock` propose one for each.";

interface Finding {
  readonly name: string;
  readonly ok: boolean;
  /** The step that fails. */
  readonly step?: string;
  readonly message: string;
  readonly notes: readonly string[];
}

export async function run(options: CommonOptions): Promise<number> {
  const settings = await settingsFrom(options);
  for (const warning of settings.warnings) complain(`warn: ${warning}`);
  // Every server is tried now, and none that fails ends the check.
  const servers = settings.servers.map((server) => ({ ...server, lazy: false, required: false }));
  const findings = await withEngine(
    { ...settings, servers },
    async (engine) => {
      for (const doubt of engine.doubtfulRules()) complain(`warn: ${doubt}`);
      return examine(engine);
    },
    "silent",
  );
  if (options.json) printJson(findings);
  else print(findings.map(describe).join("\n") || "The config has no servers.");
  return findings.every(({ ok }) => ok) ? 0 : 1;
}

function examine(engine: Engine): Finding[] {
  const members = new Map(
    engine.directory.entries.flatMap((entry) => entry.members.map((member) => [member.connection.id, member])),
  );
  const { lockFile } = engine.settings;
  const lock = lockFile === undefined ? undefined : readLock(lockFile);
  const undeclared = engine.directory.current(LOCAL).capabilities.filter((capability) => {
    const pin = lock?.get(capability.name);
    return isUndeclared(capability) && (!pin || (pin.effect === "write" && pin.proposedEffect !== undefined));
  });
  return engine.status().flatMap((server) => {
    if (server.replicas.length === 0) return [failure(server.name, server)];
    return server.replicas.map((replica) => examineReplica(replica, members.get(replica.id) as Member, undeclared));
  });
}

function examineReplica(
  replica: ReplicaStatus,
  { server, discovery }: Member,
  undeclared: readonly Capability[],
): Finding {
  const { id: name, state, setAside, leftOut, noise, stderr } = replica;
  if (state === "down") return failure(name, replica);
  if (state === "starting") {
    const message = `It has not answered within ${server.startTimeoutMs / 1000} s. If it is only slow, raise \`startTimeout\`.`;
    return {
      name,
      ok: false,
      step: "handshake",
      message,
      notes: stderr ? [`Its stderr ends with:\n${stderr.trimEnd()}`] : [],
    };
  }
  const unchecked = (discovery.listing?.tools ?? []).flatMap(({ name, contract }) => {
    const { failure } = validatorOf(contract.inputSchema);
    return failure ? [`The arguments of \`${name}\` are left to the server to check: ${failure}.`] : [];
  });
  const guessed = undeclared.filter(({ providers }) =>
    providers.some((provider) => provider.replica.id === name),
  ).length;
  const notes = [
    ...leftOut.map(({ capability, reason }) => `\`${capability}\` is not served. ${reason}`),
    ...setAside.map(
      ({ tool, reason }) => `\`${tool}\` is set aside: ${reason}. Mend it in the server, or \`exclude\` it.`,
    ),
    ...unchecked,
    ...(guessed > 0 ? [`It declares no effect for ${plural(guessed, "tool")}. ${UNDECLARED}`] : []),
    ...(noise > 0
      ? [`It wrote ${plural(noise, "line")} to stdout that capmesh skipped. Its logs belong on stderr.`]
      : []),
  ];
  const message = `${plural(replica.tools, "tool")} over ${replica.protocol}`;
  return setAside.length + leftOut.length > 0
    ? { name, ok: false, step: "contract", message, notes }
    : { name, ok: true, message, notes };
}

function failure(name: string, { step, cause = "", detail }: ServerStatus | ReplicaStatus): Finding {
  return { name, ok: false, step, message: cause, notes: detail ? [detail] : [] };
}

function describe({ name, ok, step = "", message, notes }: Finding): string {
  const label = ["dns", "tcp", "tls"].includes(step) ? step.toUpperCase() : step;
  const headline = ok ? `ok    ${name}: ${message}` : `FAIL  ${name} (${label}): ${message}`;
  return [headline, ...notes].join("\n").replaceAll("\n", "\n      ");
}
