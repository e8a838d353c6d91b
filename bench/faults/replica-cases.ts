// Case 1: two replicas under a load of reads, of which one fails.
import { setTimeout } from "node:timers/promises";
import type { Child } from "../processes.js";
import type { Era } from "../setup.js";
import { type Case, type Contender, connect } from "./case.js";
import type { Stage } from "./stage.js";

const CALLERS = 16;
const PAUSE_MS = 10;
const WARM_UP_MS = 500;
const OUTAGE_MS = 3000;
const SLOWEST_MS = 1000;
const RETURN_MS = 3000;

interface Outage {
  readonly name: string;
  readonly signal: NodeJS.Signals;
  end(victim: Child, restart: () => Promise<unknown>): unknown;
}

const OUTAGES: readonly Outage[] = [
  { name: "killed", signal: "SIGKILL", end: (_victim, restart) => restart() },
  { name: "frozen", signal: "SIGSTOP", end: (victim) => victim.process.kill("SIGCONT") },
];

async function underLoad(stage: Stage, contender: Contender, era: Era, outage: Outage) {
  const [a, b] = await Promise.all([
    stage.serve("plain", { name: "a", era }),
    stage.serve("plain", { name: "b", era }),
  ]);
  const client = await connect(stage, contender, { urls: [a.url, b.url], era, onlyReads: true });
  // The one that answers is the one to fail: a legacy session uses no other.
  const name = await client.call("read", {});
  const victim = name === "a" ? a : b;

  const tally = { reads: 0, failed: 0, slowestMs: 0, backMs: undefined as number | undefined };
  let returnedAt = Number.POSITIVE_INFINITY;
  let isOver = false;
  const keepReading = async () => {
    while (!isOver) {
      const startedAt = performance.now();
      const answerer = await client.call("read", {}).catch(() => undefined);
      tally.reads++;
      tally.failed += Number(answerer !== "a" && answerer !== "b");
      tally.slowestMs = Math.max(tally.slowestMs, performance.now() - startedAt);
      if (answerer === name && startedAt >= returnedAt) tally.backMs ??= performance.now() - returnedAt;
      await setTimeout(PAUSE_MS);
    }
  };
  const load = Promise.all(Array.from({ length: CALLERS }, keepReading));
  try {
    await setTimeout(WARM_UP_MS);
    victim.process.kill(outage.signal);
    await setTimeout(OUTAGE_MS);
    await outage.end(victim, () => stage.serve("plain", { name, era, port: Number(new URL(victim.url).port) }));
    returnedAt = performance.now();
    while (tally.backMs === undefined && performance.now() - returnedAt < RETURN_MS) await setTimeout(PAUSE_MS);
  } finally {
    isOver = true;
    await load;
  }
  return tally;
}

function caseOf(era: Era, outage: Outage): Case {
  // A session that has moved has its state at the other replica, and stays there.
  const mustReturn = !(era === "legacy" && outage.signal === "SIGKILL");
  return {
    title: `1. One of two ${era} replicas is ${outage.name}`,
    goal: `0 failed, none over 1 s${mustReturn ? ", back within 3 s" : ""}`,
    async run(stage, contender) {
      const { reads, failed, slowestMs, backMs } = await underLoad(stage, contender, era, outage);
      const back = backMs === undefined ? "not used again" : `back after ${Math.round(backMs)} ms`;
      return {
        text: `${failed} of ${reads} failed, slowest ${Math.round(slowestMs)} ms, ${back}`,
        isGoalMet:
          failed === 0 && slowestMs <= SLOWEST_MS && (!mustReturn || (backMs !== undefined && backMs <= RETURN_MS)),
      };
    },
  };
}

export const REPLICA_CASES = (["modern", "legacy"] as const).flatMap((era) =>
  OUTAGES.map((outage) => caseOf(era, outage)),
);
