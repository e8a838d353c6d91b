import type { Call } from "../core/call.js";
import { stringifyJson } from "../core/exact-json.js";
import { isObject, type JsonObject } from "../core/json.js";
import type { Logger } from "../core/logger.js";
import { fault, messageOf, type Outcome, resultOf } from "../core/outcome.js";
import { Context } from "./context.js";
import type { Tool } from "./define.js";
import { type Parse, parseOutput, parseWith } from "./schemas.js";

const BLOCK_TYPES = new Set(["text", "image", "audio", "resource", "resource_link"]);
const RESULT_KEYS = new Set(["content", "structuredContent", "isError", "_meta"]);

/** @throws whatever the tool throws. */
export async function runTool(tool: Tool, call: Call): Promise<Outcome> {
  const parsing = parseWith(tool.input, call.arguments);
  const args = parsing instanceof Promise ? await parsing : parsing;
  if (args.problem !== undefined) return invalidArguments(tool.name, args.problem);
  return outcomeOf(tool, await tool.run(args.value as JsonObject, new Context(call)));
}

/**
 * For a write whose earlier try may have had its effect: runs it only if the tool finds that it had none.
 * @throws whatever `run` throws.
 */
export async function reconcileTool(tool: Tool, call: Call, logger: Logger): Promise<Outcome> {
  try {
    const args = await parseWith(tool.input, call.arguments);
    const finding =
      args.problem === undefined ? await tool.reconcile?.(args.value as JsonObject, new Context(call)) : undefined;
    if (finding?.happened === true) return await outcomeOf(tool, finding.result);
    if (finding?.happened !== false) return STILL_UNKNOWN;
  } catch (err) {
    logger.error({ err, tool: tool.name }, `\`${tool.name}\` could not reconcile: ${messageOf(err)}`);
    return STILL_UNKNOWN;
  }
  return runTool(tool, call);
}

const STILL_UNKNOWN = fault(
  "outcome_unknown",
  "The tool cannot tell whether the earlier call took effect. Check first.",
  {
    delivery: "unknown",
  },
);

function outcomeOf({ output }: Tool, returned: unknown): Outcome | Promise<Outcome> {
  if (!output) return resultOf(freeResult(returned));
  const checking = parseOutput(output, returned);
  return checking instanceof Promise ? checking.then(checkedResult) : checkedResult(checking);
}

function checkedResult(output: Parse): Outcome {
  if (output.problem === undefined) return resultOf(structuredResult(output.value));
  throw new TypeError(`The tool ran, but its result breaks its output schema. ${output.problem}`);
}

export function invalidArguments(name: string, problem: string): Outcome {
  return fault("invalid_arguments", `Invalid arguments for \`${name}\`. ${problem}`);
}

function freeResult(value: unknown): JsonObject {
  if (value === undefined) return { content: [] };
  if (typeof value === "string") return { content: [{ type: "text", text: value }] };
  // First, so that a value which is no JSON fails here as the tool's fault, and not later in the ledger.
  const text = stringifyJson(value);
  if (isObject(value) && isWholeResult(value)) return value;
  // The text decides, since a Date is an object here and a string on the wire.
  return { content: [{ type: "text", text }], structuredContent: text.startsWith("{") ? value : undefined };
}

/** An empty page of data, `{ content: [], total: 0 }`, is data like the full one. */
function isWholeResult(value: JsonObject): boolean {
  const { content } = value;
  if (!Array.isArray(content)) return false;
  if (content.length === 0) return Object.keys(value).every((key) => RESULT_KEYS.has(key));
  return content.every((block) => isObject(block) && BLOCK_TYPES.has(block.type as string));
}

/** The text is for clients and models that read only that. */
function structuredResult(value: unknown): JsonObject {
  return { content: [{ type: "text", text: stringifyJson(value) }], structuredContent: value };
}
