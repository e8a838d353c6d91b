import { existsSync } from "node:fs";
import type { Clock } from "../../core/clock.js";
import { splitLines, writeLines } from "../../core/lines.js";
import type { Fault } from "../../core/outcome.js";
import type { CommandEndpoint } from "../../core/settings.js";
import { idAtEdges } from "../../wire/json-rpc.js";
import type { Channel, ChannelEvents, Transfer } from "../channel.js";
import { replyTooLarge, unreachable } from "../faults.js";
import { mayBeMessage, readServerMessage } from "../server-message.js";
import { environmentOf, startProcessTree } from "./process-tree.js";

const STDERR_TAIL_CHARS = 4096;
/** Requests pile up in our memory while a child does not read its stdin. */
const MAX_UNREAD_BYTES = 64 * 2 ** 20;
/** How long after the child's exit its last output may take to arrive. A grandchild can hold the pipes open. */
const LAST_OUTPUT_MS = 100;

const WRITTEN: Transfer = { sent: true, abort() {} };

/** What a replica's children wrote besides MCP. */
export interface ChildOutput {
  noise: number;
  stderr: string;
}

export interface StdioOptions {
  readonly endpoint: CommandEndpoint;
  readonly maxResultBytes: number;
  readonly output: ChildOutput;
  readonly clock: Clock;
}

export function openStdioChannel(options: StdioOptions, events: ChannelEvents): Channel {
  const { endpoint, maxResultBytes, output, clock } = options;
  const tree = startProcessTree(endpoint, clock);
  const { child } = tree;
  const writeLine = writeLines(child.stdin);
  let stderr = "";

  const onLine = (line: string) => {
    const message = readServerMessage(line);
    if (message) events.message(message);
    else if (line.trim() !== "") output.noise++;
  };
  const onOversized = (head: string, tail: string) => {
    if (mayBeMessage(head)) events.oversized(idAtEdges(head, tail), replyTooLarge(maxResultBytes));
    else output.noise++;
  };
  child.stdout.on("data", splitLines(maxResultBytes, { line: onLine, oversized: onOversized }));
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    stderr = (stderr + text).slice(-STDERR_TAIL_CHARS);
    output.stderr = stderr;
  });

  // Either pipe's end makes the child useless. Its exit, which follows, is what gets reported.
  child.stdin.on("error", tree.end);
  child.stdout.on("end", tree.end);
  child.on("error", (error) => events.ended(spawnFault(endpoint, error)));
  child.on("exit", (code, signal) => {
    const report = () => {
      timer.cancel();
      const message = `\`${endpoint.command}\` ${signal ? `was ended by ${signal}` : `exited with code ${code}`}.`;
      const detail = stderr.trim() === "" ? undefined : `Its stderr ended with:\n${stderr.trimEnd()}`;
      events.ended(unreachable(message, { delivery: "unknown", step: "spawn", detail }));
    };
    const timer = clock.after(LAST_OUTPUT_MS, report);
    child.once("close", report);
  });

  return {
    transport: "stdio",
    request(exchange) {
      if (child.stdin.writableLength > MAX_UNREAD_BYTES) {
        return exchange.fail(unreachable(`\`${endpoint.command}\` is not reading its input.`));
      }
      if (child.pid !== undefined && child.stdin.writable) exchange.transfer = WRITTEN;
      writeLine(exchange.text);
    },
    post: async (text) => writeLine(text),
    close: tree.end,
  };
}

function spawnFault(endpoint: CommandEndpoint, error: NodeJS.ErrnoException): Fault {
  const details = { delivery: "unknown", step: "spawn" } as const;
  if (!existsSync(endpoint.cwd))
    return unreachable(`The folder ${endpoint.cwd} does not exist. Check \`cwd\`.`, details);
  if (error.code !== "ENOENT") return unreachable(`Cannot start \`${endpoint.command}\`: ${error.code}.`, details);
  const mend = /\s/.test(endpoint.command) ? "Put its arguments in `args`." : "Install it, or give its full path.";
  const detail = `PATH is ${environmentOf(endpoint).PATH}`;
  return unreachable(`The command \`${endpoint.command}\` was not found. ${mend}`, { ...details, detail });
}
