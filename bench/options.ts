import bytes from "bytes";
import { Command, InvalidArgumentError, Option } from "commander";
import { FACES, type FaceName } from "./faces.js";
import { type Era, REVISIONS } from "./setup.js";

export interface Options {
  readonly faces: readonly FaceName[];
  readonly era: readonly Era[];
  readonly callers: number;
  readonly seconds: number;
  readonly rounds: number;
  /** In bytes. */
  readonly payload: number;
  readonly upstream: "http" | "stdio";
  readonly key?: boolean;
  readonly json?: boolean;
  readonly profile?: boolean;
}

export function readOptions(): Options {
  return new Command("npm run bench --")
    .description("Measure each face of capmesh beside its peers.")
    .addOption(someOf("--faces <names...>", "what to measure", Object.keys(FACES)))
    .addOption(someOf("--era <eras...>", "the protocol on every hop", Object.keys(REVISIONS)))
    .option("--callers <n>", "calls in flight", count, 32)
    .option("--seconds <n>", "length of a round", positive, 1)
    .option("--rounds <n>", "measured rounds for each contender", count, 5)
    .option("--payload <size>", "text in each call and its reply, such as 100KB", size, 100)
    .addOption(new Option("--upstream <transport>", "how it is reached").choices(["http", "stdio"]).default("http"))
    .option("--key", "capmesh has callers: each request shows an API key, and each call is checked against a role")
    .option("--json", "print one JSON value, with every round")
    .option("--profile", "profile one more round of each contender, into build/profiles/")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
    .parse()
    .opts();
}

function someOf(flags: string, description: string, choices: string[]): Option {
  return new Option(flags, description).choices(choices).default(choices, "all");
}

function positive(text: string): number {
  const value = Number(text);
  if (!Number.isFinite(value) || value <= 0) throw new InvalidArgumentError("Give a number above 0.");
  return value;
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

function size(text: string): number {
  const value = /^\d+(\.\d+)?([km]?b)?$/i.test(text) ? bytes.parse(text) : null;
  if (value === null) throw new InvalidArgumentError("Give a size, such as 100, 100KB or 1MB.");
  return value;
}
