import type { Measurement, Round } from "./measure.js";

export interface Spread {
  readonly median: number;
  readonly min: number;
  readonly max: number;
}

export interface Summary extends Record<keyof Round, Spread> {
  readonly name: string;
  /** For a peer: capmesh's calls per CPU-second over the peer's, taken round by round. */
  readonly ratio: Spread | undefined;
  readonly goal: number | undefined;
  readonly rounds: readonly Round[];
  readonly profile: string | undefined;
}

/** The first measurement is capmesh's. */
export function summarize(measurements: readonly Measurement[]): Summary[] {
  const ownCpu = (round: number) => Number(measurements[0]?.rounds[round]?.cpuMicrosPerCall);
  return measurements.map(({ contender, rounds, profile }, index) => {
    const of = (figure: keyof Round) => spreadOf(rounds.map((round) => round[figure]));
    return {
      name: contender.name,
      callsPerSecond: of("callsPerSecond"),
      cpuMicrosPerCall: of("cpuMicrosPerCall"),
      p50Ms: of("p50Ms"),
      p99Ms: of("p99Ms"),
      rssBytes: of("rssBytes"),
      ratio: index === 0 ? undefined : spreadOf(rounds.map((round, at) => round.cpuMicrosPerCall / ownCpu(at))),
      goal: contender.goal,
      rounds,
      profile,
    };
  });
}

function spreadOf(values: readonly number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  const median = (Number(sorted[Math.floor(middle)]) + Number(sorted[Math.ceil(middle)])) / 2;
  return { median, min: Math.min(...values), max: Math.max(...values) };
}
