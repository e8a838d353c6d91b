import * as z from "zod";
import type { CapabilitySettings, CostOfProvider } from "../../core/settings.js";
import { count, duration, effect, flag, names, permission, rate } from "./fields.js";

const fallback = z.strictObject({
  to: z.string().min(1).describe("The capability to call in its place."),
  on: z
    .array(z.union([z.int(), z.string().min(1)]))
    .optional()
    .describe("Tool errors that leave no effect: codes, or words in their text."),
  input: z
    .record(z.string(), z.string())
    .optional()
    .describe("The fallback's arguments, each with the one that it is taken from."),
});

const normalize = z.strictObject({
  lineEnds: flag.describe("CRLF and CR become LF."),
  spaces: flag.describe("A run of spaces becomes one, and none is left at either end of a line."),
  unicode: z.enum(["NFC", "NFD", "NFKC", "NFKD"]),
  decimals: count(0, 15).describe("Numbers are rounded to this many."),
});

const strategies = z.enum(["first", "balanced", "tags", "weighted"]);

export const capabilitySchema = z
  .strictObject({
    effect,
    tags: names,
    strategy: z
      .union([strategies, z.custom<CostOfProvider>((value) => typeof value === "function")], {
        error: `Expected ${strategies.options.join(", ")}`,
      })
      .describe("Default: the first server, and the less busy of its replicas."),
    prefer: names.describe("For the `tags` strategy: tags, best first."),
    fallback: z.union([z.string().min(1), fallback], { error: "Expected a capability's name, or `to` with one" }),
    normalize: z.union([z.boolean(), normalize.partial()]).describe("`true` is line ends, spaces and NFC."),
    requires: z
      .union([permission, z.array(permission)])
      .describe("Permissions that a caller needs, with `{fields}` from the arguments."),
    rate: rate.describe("Its calls by all callers together, such as 100/s."),
    timeout: duration.describe("Overrides the server's."),
    deadline: duration.describe("Overrides the server's."),
    attempts: count(1, 100).describe("Overrides the server's."),
  })
  .partial();

/** Holds only the keys that were given, so that it can be laid over a glob's. */
export function capabilitySettingsOf(entry: z.output<typeof capabilitySchema>): CapabilitySettings {
  const { fallback, normalize, requires, timeout, deadline, ...same } = entry;
  return {
    ...same,
    ...(fallback !== undefined && { fallback: typeof fallback === "string" ? { to: fallback } : fallback }),
    ...(normalize !== undefined && {
      normalize: normalize === true ? { lineEnds: true, spaces: true, unicode: "NFC" } : normalize || undefined,
    }),
    ...(requires !== undefined && { requires: [requires].flat() }),
    ...(timeout !== undefined && { timeoutMs: timeout }),
    ...(deadline !== undefined && { deadlineMs: deadline }),
  };
}
