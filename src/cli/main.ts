#!/usr/bin/env node
// Only the command that is asked for is loaded, which keeps `--help` and mistakes quick.
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { ConfigError, MeshError } from "../core/errors.js";
import { IDENTITY } from "../core/version.js";
import type { ReviewOptions } from "./review.js";

const program = new Command("capmesh")
  .description("Many MCP servers as one set of capabilities.")
  .version(IDENTITY.version)
  .option("-c, --config <file>", "capmesh.yaml, or the JSON file of any MCP client")
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

/** A command takes the options and then the arguments, and resolves with the exit code. */
function runs<Options, Args extends unknown[]>(
  load: () => Promise<(options: Options, ...args: Args) => Promise<number>>,
) {
  return async function (this: Command) {
    const run = await load();
    process.exitCode = await run(this.optsWithGlobals() as Options, ...(this.processedArgs as Args));
  };
}

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  return Number(text);
}

const AS_OPTION = ["--as <caller>", "under this caller's identity and rules"] as const;
const JSON_OPTION = ["--json", "print one JSON value"] as const;

program
  .command("serve")
  .description("run the gateway")
  .option("--port <n>", "the port to listen on; 0 takes any that is free", port)
  .option("--host <host>", "the address to listen on")
  .option("--stdio", "serve the client that started this process, in place of HTTP")
  .option("--as <caller>", "with --stdio: the caller that the client is, in place of CAPMESH_KEY")
  .action(runs(async () => (await import("./serve.js")).run));

program
  .command("tools")
  .description("list or search the capabilities")
  .argument("[query...]", "words to look for")
  .option(...AS_OPTION)
  .option(...JSON_OPTION)
  .action(runs(async () => (await import("./tools.js")).run));

program
  .command("call")
  .description("call a capability")
  .argument("<name>", "its name or alias")
  .option("--args <json>", "the arguments: a JSON object, or - to read one from stdin")
  .option("--key <key>", "an idempotency key")
  .option(...AS_OPTION)
  .option(...JSON_OPTION)
  .action(runs(async () => (await import("./call.js")).run));

program
  .command("doctor")
  .description("check each server, and say what fails and how to mend it")
  .option(...JSON_OPTION)
  .action(runs(async () => (await import("./doctor.js")).run));

program
  .command("lock")
  .description("pin the contracts in capmesh.lock.json")
  .option("--check", "only compare them with it, and exit 1 if they differ")
  .addOption(
    new Option("--accept [name...]", "accept the effects that it proposes: all, or by name or glob").conflicts("check"),
  )
  .option(...JSON_OPTION)
  .action(runs(async () => (await import("./lock.js")).run));

/** A command that opens only the state. */
function stateCommand(parent: Command, usage: string, description: string): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--state <folder>", "the state to look into, such as a kit server's");
}

const review = program.command("review").description("see and decide what waits for a person");

for (const [name, usage, description] of [
  ["list", "list", "list the calls that need approval, and the writes whose outcome is unknown"],
  ["approve", "approve <id>", "let a call run, once"],
  ["reject", "reject <id>", "refuse a call"],
  ["settle", "settle <id>", "record that a write took effect"],
  ["release", "release <id>", "record that a write took no effect, so that it may run again"],
] as const) {
  const command = stateCommand(review, usage, description).option(...JSON_OPTION);
  if (name === "settle")
    command.option("--result <json>", "what a repeat of it gets: the tool's output, or a whole MCP result");
  command.action(runs<ReviewOptions, [string]>(async () => (await import("./review.js"))[name]));
}

const audit = program.command("audit").description("read and verify the record of what was called");

stateCommand(audit, "list", "list the newest records")
  .option("--session <id>")
  .option("--trace <id>")
  .option("--caller <id>")
  .option("--tool <name>", "a capability's name, or a glob")
  .option("--status <status>", "ok, tool_error, or a fault's code such as denied")
  .option("--kind <kind>", "call, dispatch, approval, settlement, config, authentication, gap or retention")
  .option("--since <time>", "2027-01-02, 2027-01-02T15:04:05Z, or 30m for that long ago")
  .option("--until <time>")
  .option("--limit <n>", "default: 100")
  .option(...JSON_OPTION)
  .action(runs(async () => (await import("./audit.js")).list));

stateCommand(audit, "export", "print every record, as JSON Lines").action(
  runs(async () => (await import("./audit.js")).exportAll),
);

stateCommand(audit, "checkpoint", "print a signed checkpoint of each chain, to be kept elsewhere").action(
  runs(async () => (await import("./audit.js")).checkpoint),
);

stateCommand(audit, "verify [file]", "check the store, or an export")
  .option("--checkpoint <file>", "checkpoints that were kept elsewhere, which also show a cut tail")
  .option("--public-key <key>", "the key that must have signed them")
  .option(...JSON_OPTION)
  .action(runs(async () => (await import("./audit-verify.js")).run));

program
  .command("login")
  .description("sign in to a server with OAuth")
  .argument("<server>", "its key in the config")
  .option("--as <caller>", "the caller whose sign-in this is")
  .action(runs(async () => (await import("./login.js")).run));

// A reader that has had enough, such as `head`, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
  else if (error instanceof ConfigError || error instanceof MeshError) {
    (await import("./output.js")).complain(error.message);
    process.exitCode = error instanceof ConfigError ? 2 : 1;
  } else throw error;
}
