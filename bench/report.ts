// The results as a Markdown table that also reads well in a terminal.
import type { Spread, Summary } from "./summary.js";

const COLUMNS = [
  ["Face", 9],
  ["Era", 6],
  ["Contender", 13],
  ["Calls/s", 12],
  ["CPU µs/call", 11],
  ["p50 ms", 11],
  ["p99 ms", 11],
  ["RSS MB", 8],
  ["Ratio", 11],
  ["Goal", 10],
] as const;

export const HEADER = [row(COLUMNS.map(([title]) => title)), row(COLUMNS.map(([, width]) => "-".repeat(width)))];

export const LEGEND = [
  "Each figure is the median of the rounds, ± half their range.",
  "Ratio: capmesh's calls per CPU-second over those of that row's contender.",
  "The goals are set for the default callers, payload and upstream.",
];

export function rowOf(face: string, era: string, summary: Summary): string {
  const { ratio, goal } = summary;
  return row([
    face,
    era,
    summary.name,
    figure(summary.callsPerSecond, 0),
    figure(summary.cpuMicrosPerCall, 1),
    figure(summary.p50Ms, 2),
    figure(summary.p99Ms, 1),
    figure(summary.rssBytes, 0, 1e6),
    ratio ? figure(ratio, 2).replace(" ", "× ") : "",
    ratio && goal ? `${goal}× ${ratio.median >= goal ? "met" : "missed"}` : "",
  ]);
}

function figure({ median, min, max }: Spread, digits: number, unit = 1): string {
  return `${(median / unit).toFixed(digits)} ±${Math.round((50 * (max - min)) / median)}%`;
}

function row(cells: readonly string[]): string {
  return `| ${COLUMNS.map(([, width], at) => String(cells[at]).padEnd(width)).join(" | ")} |`;
}
