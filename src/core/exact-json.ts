// JSON text in and out with every digit kept. The built-in parser does the work; one scan beforehand bounds the depth
// and finds the rare number that a double cannot hold. Parsers written in JavaScript are too slow for 10 MB results.
import { randomUUID } from "node:crypto";
import { MAX_JSON_DEPTH } from "./limits.js";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
/** Printing a double takes at most this many significant digits. */
const DOUBLE_DIGITS = 17;
/** Converting more digits than this to a bigint would not take linear time. */
const MAX_BIGINT_DIGITS = 100;
/** Marks a string that stands in for a number. It never leaves the process, so no message can forge it. */
const STAND_IN = `${randomUUID()}:`;
const STAND_INS = new RegExp(`"${STAND_IN}([^"]+)"`, "g");

let metExactNumber = false;

/** A number that neither a double nor a bigint can hold, such as a decimal of 30 digits. */
export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toString(): string {
    return this.text;
  }

  /** The nearest double. Without this, `+` would join the digits as text. */
  valueOf(): number {
    return Number(this.text);
  }

  toJSON(): string {
    metExactNumber = true;
    return this.text;
  }
}

export function isExact(value: unknown): value is bigint | ExactNumber {
  return typeof value === "bigint" || value instanceof ExactNumber;
}

/**
 * Like `JSON.parse`, but an integer past 2^53 becomes a bigint, and any other number that would lose digits an
 * ExactNumber.
 * @throws SyntaxError if the text is not JSON, RangeError if it is nested too deep.
 */
export function parseJson(text: string): unknown {
  const guarded = withStandIns(text);
  // First in any case: a syntax error quotes its text, and must not show a stand-in.
  const value = JSON.parse(text);
  return guarded === undefined ? value : JSON.parse(guarded, restoreNumber);
}

/** Like `JSON.stringify`, but writes bigints and ExactNumbers as numbers. */
export function stringifyJson(value: unknown, indent?: number): string {
  metExactNumber = false;
  try {
    const text = JSON.stringify(value, undefined, indent);
    if (!metExactNumber) return text;
  } catch {
    // A bigint. Any other cause is thrown again below.
  }
  return JSON.stringify(value, replaceNumber, indent).replace(STAND_INS, "$1");
}

/** The value with each bigint and ExactNumber replaced, for code that knows only plain JSON. Copied only if it changes. */
export function mapExactNumbers<Value>(value: Value, replace: (digits: string) => unknown): Value {
  if (typeof value !== "object" || value === null) return (isExact(value) ? replace(`${value}`) : value) as Value;
  if (value instanceof ExactNumber) return replace(value.text) as Value;
  let copy: Record<string, unknown> | undefined;
  for (const key in value) {
    const mapped = mapExactNumbers(value[key], replace);
    if (Object.is(mapped, value[key])) continue;
    copy ??= (Array.isArray(value) ? [...value] : { ...value }) as Record<string, unknown>;
    copy[key] = mapped;
  }
  return (copy ?? value) as Value;
}

function withStandIns(text: string): string | undefined {
  let depth = 0;
  let guarded: string | undefined;
  let copied = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (code === 0x7b || code === 0x5b) {
      if (++depth > MAX_JSON_DEPTH) throw new RangeError(`JSON is nested deeper than ${MAX_JSON_DEPTH} levels`);
    } else if (code === 0x7d || code === 0x5d) depth--;
    else if (code === 0x2d || (code >= 0x30 && code <= 0x39)) {
      NUMBER.lastIndex = at;
      if (!NUMBER.test(text)) continue;
      const end = NUMBER.lastIndex;
      // The shortest number that does not fit has an exponent of three digits: 1e999.
      if (end - at > 4 && !fitsDouble(text.slice(at, end))) {
        guarded = `${guarded ?? ""}${text.slice(copied, at)}"${STAND_IN}${text.slice(at, end)}"`;
        copied = end;
      }
      at = end - 1;
    }
  }
  return guarded && guarded + text.slice(copied);
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

function isInteger(digits: string): boolean {
  return !/[.eE]/.test(digits);
}

/** Whether the digits are a double as some language prints it: in its shortest form, or rounded to their length. */
function fitsDouble(digits: string): boolean {
  const value = Number(digits);
  if (isInteger(digits)) return Number.isSafeInteger(value);
  const shortest = `${value}`;
  if (shortest === digits) return true;
  const significant = significantOf(digits);
  if (significant === significantOf(shortest)) return true;
  return (
    significant.length <= DOUBLE_DIGITS && significant === significantOf(value.toPrecision(significant.length || 1))
  );
}

function significantOf(digits: string): string {
  return /[1-9](?:[\d.]*[1-9])?/.exec(digits.split(/[eE]/, 1)[0] ?? "")?.[0].replace(".", "") ?? "";
}

function restoreNumber(_key: string, value: unknown): unknown {
  if (typeof value !== "string" || !value.startsWith(STAND_IN)) return value;
  const digits = value.slice(STAND_IN.length);
  return isInteger(digits) && digits.length <= MAX_BIGINT_DIGITS ? BigInt(digits) : new ExactNumber(digits);
}

function replaceNumber(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  return isExact(original) ? `${STAND_IN}${original}` : value;
}
