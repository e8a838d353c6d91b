import type { Call } from "../core/call.js";
import { stringifyJson } from "../core/exact-json.js";
import { isObject, type JsonObject } from "../core/json.js";
import { fault, type Outcome, resultOf } from "../core/outcome.js";
import { Context } from "./context.js";
import type { Tool } from "./define.js";
import { parseWith } from "./schemas.js";

const BLOCK_TYPES = new Set(["text", "image", "audio", "resource", "resource_link"]);

/** @throws whatever the tool throws. */
export async function runTool(tool: Tool, call: Call): Promise<Outcome> {
  const parsing = parseWith(tool.input, call.arguments);
  const args = parsing instanceof Promise ? await parsing : parsing;
  if (args.problem !== undefined) return invalidArguments(tool.name, args.problem);
  const returned = await tool.run(args.value as JsonObject, new Context(call));
  if (!tool.output) return resultOf(freeResult(returned));
  // Parsing drops the fields that the schema does not name, such as a password in a row from a database.
  const checking = parseWith(tool.output, returned);
  const output = checking instanceof Promise ? await checking : checking;
  if (output.problem !== undefined)
    throw new TypeError(`The tool ran, but its result breaks its output schema. ${output.problem}`);
  return resultOf(structuredResult(output.value));
}

export function invalidArguments(name: string, problem: string): Outcome {
  return fault("invalid_arguments", `Invalid arguments for \`${name}\`. ${problem}`);
}

function freeResult(value: unknown): JsonObject {
  if (value === undefined) return { content: [] };
  if (typeof value === "string") return { content: [{ type: "text", text: value }] };
  if (!isObject(value)) return { content: [{ type: "text", text: stringifyJson(value) }] };
  const { content } = value;
  const isWholeResult =
    Array.isArray(content) && content.every((block) => isObject(block) && BLOCK_TYPES.has(String(block.type)));
  return isWholeResult ? value : structuredResult(value);
}

/** The text is for clients and models that read only that. */
function structuredResult(value: unknown): JsonObject {
  return { content: [{ type: "text", text: stringifyJson(value) }], structuredContent: value };
}
