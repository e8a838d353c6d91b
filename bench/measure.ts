import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Contender, type Face, script } from "./faces.js";
import type { Options } from "./options.js";
import { type Child, Processes } from "./processes.js";
import type { Endpoint, Era } from "./setup.js";

/** V8 optimises by calls made, so a slow contender needs more time to warm up than a fast one. */
const WARM_UP = { calls: 12_000, fewestRounds: 2, mostRounds: 6 };
const PROFILES = fileURLToPath(new URL("../profiles", import.meta.url));

export interface Round {
  readonly callsPerSecond: number;
  readonly cpuMicrosPerCall: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly rssBytes: number;
}

export interface Measurement {
  readonly contender: Contender;
  readonly rounds: Round[];
  profile?: string;
}

/** A contender that is running. For a client, `subject` and `driver` are one process. */
interface Entrant extends Measurement {
  readonly subject: Child;
  readonly driver: Child;
}

/** Runs a face's contenders in turns. capmesh comes first in the result. */
export async function measure(face: Face, era: Era, options: Options): Promise<Measurement[]> {
  const processes = new Processes();
  try {
    const target = face.hasUpstream ? await startUpstream(processes, era, options) : undefined;
    const peers = face.peers.filter(({ needsHttpUpstream }) => !needsHttpUpstream || options.upstream === "http");
    const key = options.key ? randomUUID() : undefined;
    const entrants: Entrant[] = [];
    for (const contender of [face.capmesh, ...peers]) {
      const subject = await processes.start((folder) => contender.program({ era, target, key }, folder));
      const load = () => script("clients/http")({ era, target: { url: subject.url }, key });
      const driver = face.role === "server" ? await processes.start(load) : subject;
      entrants.push({ contender, subject, driver, rounds: [] });
    }
    for (const entrant of entrants) await warmUp(entrant, options);
    for (let round = 0; round < options.rounds; round++) {
      // Whoever goes first changes, so that a drift in the machine's speed favours nobody.
      for (const entrant of round % 2 === 0 ? entrants : entrants.toReversed()) {
        entrant.rounds.push(await runRound(entrant, options));
      }
    }
    if (options.profile) for (const entrant of entrants) entrant.profile = await profile(entrant, era, options);
    return entrants;
  } finally {
    await processes.close();
  }
}

async function startUpstream(processes: Processes, era: Era, { upstream }: Options): Promise<Endpoint> {
  const program = script("servers/upstream")({ era, stdio: upstream === "stdio" });
  if (upstream === "stdio") return { command: process.execPath, args: [...program] };
  return { url: (await processes.start(() => program)).url };
}

async function warmUp(entrant: Entrant, options: Options): Promise<void> {
  const mostRounds = Math.min(WARM_UP.mostRounds, options.rounds + 1);
  let calls = 0;
  for (let round = 0; round < mostRounds && (round < WARM_UP.fewestRounds || calls < WARM_UP.calls); round++) {
    calls += (await runRound(entrant, options)).callsPerSecond * options.seconds;
  }
}

async function runRound({ subject, driver }: Entrant, { callers, seconds, payload }: Options): Promise<Round> {
  const durationMs = seconds * 1000;
  const before = await subject.ask("usage");
  const { calls, elapsedMs, p50Ms, p99Ms } = await driver.ask("load", { callers, durationMs, payload }, durationMs);
  const { cpuMicros, rssBytes } = await subject.ask("usage");
  return {
    callsPerSecond: (calls / elapsedMs) * 1000,
    cpuMicrosPerCall: (cpuMicros - before.cpuMicros) / calls,
    p50Ms,
    p99Ms,
    rssBytes,
  };
}

/** In a round of its own, since the profiler costs CPU. */
async function profile(entrant: Entrant, era: Era, options: Options): Promise<string> {
  const file = join(PROFILES, `${entrant.contender.name.replace(/\W/g, "-").toLowerCase()}-${era}.cpuprofile`);
  mkdirSync(PROFILES, { recursive: true });
  await entrant.subject.ask("startProfile");
  await runRound(entrant, options);
  await entrant.subject.ask("saveProfile", file);
  return file;
}
