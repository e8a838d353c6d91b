import ms, { type StringValue } from "ms";
import { ConfigError } from "../core/errors.js";
import type { AuditFilter } from "./query.js";

const MAX_LIMIT = 100_000;
const ISO_TIME = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

export type FilterOptions = Partial<Record<keyof AuditFilter, string>>;

/**
 * A filter from a command line or a query string.
 * @throws ConfigError for a time or a limit that cannot be read.
 */
export function filterOf(
  { session, trace, caller, tool, status, kind, since, until, limit }: FilterOptions,
  now: number,
): AuditFilter {
  const words = { session, trace, caller, tool, status, kind };
  for (const [name, value] of Object.entries({ ...words, since, until, limit })) {
    if (value !== undefined && typeof value !== "string") throw new ConfigError(`Give \`${name}\` only once.`);
    if (value === "") throw new ConfigError(`The filter \`${name}\` is empty.`);
  }
  if (limit !== undefined && !(/^[1-9]\d*$/.test(limit) && Number(limit) <= MAX_LIMIT)) {
    throw new ConfigError(`The limit must be a number from 1 to ${MAX_LIMIT}. For more, export the audit.`);
  }
  return {
    ...words,
    since: timeOf(since, now),
    until: timeOf(until, now),
    limit: limit === undefined ? undefined : Number(limit),
  };
}

/** A time of day must name its zone, since the records are in UTC and the reader may not be. */
function timeOf(text: string | undefined, now: number): Date | undefined {
  if (text === undefined) return undefined;
  const time = new Date(
    ISO_TIME.test(text) ? text : /^[\d.]+ ?[a-z]+$/i.test(text) ? now - ms(text as StringValue) : Number.NaN,
  );
  // Date takes the 31st of February for a day in March.
  const isOverflow = ISO_TIME.test(text) && new Date(text.slice(0, 10)).getUTCDate() !== Number(text.slice(8, 10));
  if (!Number.isNaN(time.getTime()) && !isOverflow) return time;
  throw new ConfigError(`\`${text}\` is no time. Write 2027-01-02, 2027-01-02T15:04:05Z, or 30m for that long ago.`);
}
