import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { ConfigError } from "../../core/errors.js";
import { parseJson, stringifyJson } from "../../core/exact-json.js";
import { asArray, asObject, isObject } from "../../core/json.js";
import { messageOf } from "../../core/outcome.js";
import { withInvisiblesShown } from "../contracts.js";
import type { Lock, Pin } from "./lock.js";

const FORMAT_VERSION = 1;
const EFFECTS: readonly unknown[] = ["read", "idempotent", "write"];

/**
 * Nothing, if there is no such file.
 * @throws ConfigError if it cannot be read. A broken lock must not pass for no lock.
 */
export function readLock(file: string): Lock | undefined {
  let content: unknown;
  try {
    content = parseJson(new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file)));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw new ConfigError(
      `Cannot read ${file}: ${messageOf(cause)}. Restore it, or delete it and run \`capmesh lock\`.`,
      { cause },
    );
  }
  const { version, capabilities } = asObject(content);
  if (typeof version === "number" && version > FORMAT_VERSION) {
    throw new ConfigError(
      `${file} has format ${version}, and this release reads up to ${FORMAT_VERSION}: upgrade capmesh.`,
    );
  }
  if (version !== FORMAT_VERSION || !isObject(capabilities))
    throw new ConfigError(`${file} is not a capmesh lock file.`);
  for (const [name, pin] of Object.entries(capabilities)) {
    const problem = problemOf(pin);
    if (problem) throw new ConfigError(`${file}: capabilities.${name}: ${problem}.`);
  }
  return new Map(Object.entries(capabilities as Record<string, Pin>));
}

/** By a rename, so that a running gateway never reads half of it. */
export function writeLock(file: string, lock: Lock): void {
  const draft = `${file}.${process.pid}.tmp`;
  const text = stringifyJson({ version: FORMAT_VERSION, capabilities: Object.fromEntries(lock) }, 2);
  try {
    writeFileSync(draft, `${withInvisiblesShown(text)}\n`);
    renameSync(draft, file);
  } catch (cause) {
    throw new ConfigError(`Cannot write ${file}: ${(cause as NodeJS.ErrnoException).code}.`, { cause });
  }
}

function problemOf(pin: unknown): string | undefined {
  const { effect, proposedEffect = "write", variants } = asObject(pin);
  if (!EFFECTS.includes(effect) || !EFFECTS.includes(proposedEffect))
    return "An effect must be read, idempotent or write";
  if (variants !== undefined && !Array.isArray(variants)) return "`variants` must be a list";
  const isWhole = [pin, ...asArray(variants)]
    .map(asObject)
    .every(({ description, inputSchema, tags = [], requires = [] }) => {
      return typeof description === "string" && isObject(inputSchema) && Array.isArray(tags) && Array.isArray(requires);
    });
  return isWhole ? undefined : "It needs a `description` and an `inputSchema`";
}
