// The kinds of value that a config holds. Each also takes text, since that is what a variable expands to.
import bytes from "bytes";
import ms, { type StringValue } from "ms";
import * as z from "zod";

const VARIABLE = /\{.+\}/;
const expected = (what: string) => ({ error: `Expected ${what}` });

export const text = z.union([z.string(), z.number(), z.boolean()], expected("text")).transform(String);

const TRUE = /^(true|yes|on)$/i;
const FALSE = /^(false|no|off)$/i;
const aFlag = expected("true or false");

/** The pattern lets a variable pass for editors, which see it before it is expanded. */
export const flag = z
  .union(
    [z.boolean(), z.string().regex(new RegExp(`${TRUE.source}|${FALSE.source}|${VARIABLE.source}`, "i"), aFlag)],
    aFlag,
  )
  .transform(String)
  .refine((value) => TRUE.test(value) || FALSE.test(value), aFlag)
  .transform((value) => TRUE.test(value));

export function count(least: number, most = Number.MAX_SAFE_INTEGER) {
  const what = expected(`a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : " up"}`);
  return z
    .union([z.number(), z.string().regex(new RegExp(`^\\d+$|${VARIABLE.source}`), what)], what)
    .transform(Number)
    .refine((value) => Number.isInteger(value) && value >= least && value <= most, what);
}

/** In milliseconds. A bare number raises an issue that is marked `ignorable`: the key is then reported and left out. */
export const duration = z
  .union([z.string(), z.number()], expected("a duration such as 500ms, 2s or 5m"))
  .transform((written, context) => {
    const value = String(written).trim();
    if (/^[\d.]+$/.test(value)) {
      const message = `A bare number may mean seconds or milliseconds, so it is not used. Write ${value}s or ${value}ms`;
      context.addIssue({ code: "custom", message, params: { ignorable: true } });
      return z.NEVER;
    }
    const milliseconds = value === "" ? undefined : ms(value as StringValue);
    if (milliseconds !== undefined && milliseconds > 0) return milliseconds;
    context.addIssue({ code: "custom", message: "Expected a duration such as 500ms, 2s or 5m" });
    return z.NEVER;
  });

const aSize = expected("a size such as 512KiB or 16MiB");

/** In bytes. */
export const size = z
  .union([z.int().positive(aSize), z.string().regex(/^[\d.]+ ?([kmg]i?)?b$|^\d+$|\{.+\}/i, aSize)], aSize)
  .transform((value) => bytes.parse(String(value).replace(/i/i, "")) ?? 0)
  .refine((value) => value > 0, aSize);

export const names = z.array(text, expected("a list, such as [a, b]"));

export const effect = z.enum(["read", "idempotent", "write"]);

export const permission = z
  .string()
  .regex(/^[^:\s]+:[^:\s]+(:.+)?$|^\*$/, expected("resource:action or resource:action:glob"));

const aRate = expected("a rate such as 100/s, 20/m or 5/10s");

export const rate = z
  .string(aRate)
  .transform((value) => {
    const [, calls, periods, unit] = /^(\d+) ?\/ ?(\d*) ?([a-z]+)$/i.exec(value.trim()) ?? [];
    return { calls: Number(calls), perMs: ms(`${periods || 1}${unit}` as StringValue) };
  })
  .refine(({ calls, perMs }) => calls > 0 && perMs > 0, aRate);
