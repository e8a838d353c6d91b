import * as z from "zod";
import { checkSigningKey } from "../../audit/checkpoints.js";
import { messageOf } from "../../core/outcome.js";
import type { AuditSettings } from "../../core/settings.js";
import { duration, flag, names, size } from "./fields.js";
import type { Problems } from "./problems.js";
import { pathIn, pemOf } from "./server-settings.js";

export const auditSchema = z.union(
  [
    z
      .strictObject({
        payloads: z
          .union([flag, names])
          .describe("Whether to hold arguments and results: `true`, or capabilities by name or glob."),
        redact: names.describe("Fields of those to hide, by name or glob, beside the likes of `password`."),
        retain: duration.describe("When records are removed. Default: never."),
        maxSize: size.describe("Past this size, calls are refused. Default: none."),
        key: z
          .string()
          .describe("The Ed25519 key that signs checkpoints: a PEM file, or its text. Default: one is made."),
        checkpoints: z.string().describe("A file, best on another machine, to which each checkpoint is appended."),
      })
      .partial(),
    z.boolean(),
  ],
  { error: "Expected the audit's settings, or false" },
);

/** Nothing, if the audit is turned off. */
export function auditSettingsOf(
  entry: z.output<typeof auditSchema> | undefined,
  folder: string,
  problems: Problems,
): AuditSettings | undefined {
  if (entry === false) return undefined;
  const { payloads = false, redact = [], retain, maxSize, key, checkpoints } = typeof entry === "object" ? entry : {};
  let pem: string | undefined;
  try {
    pem = pemOf(folder, key);
    if (pem !== undefined) checkSigningKey(pem);
  } catch (error) {
    problems.error(["audit", "key"], messageOf(error));
  }
  return {
    payloads: typeof payloads === "boolean" ? (payloads ? ["*"] : []) : payloads,
    redact,
    retainMs: retain,
    maxBytes: maxSize,
    key: pem,
    checkpoints: checkpoints && pathIn(folder, checkpoints),
  };
}
