import { stringifyJson } from "../core/exact-json.js";
import { printable } from "../core/wording.js";

/** Much of what is printed comes from servers, so a terminal is not given its control characters. */
export function print(text: string): void {
  process.stdout.write(`${process.stdout.isTTY ? printable(text) : text}\n`);
}

export function printJson(value: unknown): void {
  print(stringifyJson(value, 2));
}

export function complain(text: string): void {
  process.stderr.write(`capmesh: ${printable(text)}\n`);
}

/** Rows with their columns lined up. On a terminal, the last column is cut to fit. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const lines = rows.map((row) =>
    printable(row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ")).trimEnd(),
  );
  const width = process.stdout.columns || Number.POSITIVE_INFINITY;
  return lines.map((line) => (line.length > width ? `${line.slice(0, width - 1)}…` : line)).join("\n");
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
