// An MCP result as LangChain takes it: content for the model, and an artifact for the program.
import type { ContentBlock } from "@langchain/core/messages";
import { mapExactNumbers } from "../core/exact-json.js";
import { asArray, asObject, asString, isObject, type JsonObject } from "../core/json.js";

export type ToolContent = string | ContentBlock[];

export function contentOf(result: Readonly<JsonObject>): ToolContent {
  const blocks = blocksOf(result).flatMap(forModel);
  const [first] = blocks;
  if (first === undefined && result.structuredContent !== undefined)
    return JSON.stringify(plain(result.structuredContent));
  return blocks.length === 1 && first?.type === "text" ? String(first.text) : blocks;
}

/** All that the content leaves out. */
export function artifactOf(result: Readonly<JsonObject>): JsonObject[] {
  const blocks = blocksOf(result);
  const artifact: JsonObject[] = blocks.filter(({ type }) => type === "resource");
  for (const block of blocks)
    if (block.type !== "resource" && hasMoreThanContent(block)) artifact.push({ type: "mcp_content", data: block });
  if (result.structuredContent !== undefined)
    artifact.push({ type: "mcp_structured_content", data: result.structuredContent });
  if (result._meta !== undefined) artifact.push({ type: "mcp_meta", data: result._meta });
  return plain(artifact);
}

export function textOf(result: Readonly<JsonObject>): string {
  return blocksOf(result)
    .flatMap(({ text }) => asString(text) ?? [])
    .join("\n");
}

function blocksOf(result: Readonly<JsonObject>): JsonObject[] {
  return asArray(result.content).filter(isObject);
}

function forModel(block: JsonObject): ContentBlock[] {
  const { type, mimeType } = block;
  if (type === "text") return [{ type, text: block.text }];
  if (type === "image" || type === "audio") return [{ type, data: block.data, mimeType }];
  if (type !== "resource_link") return [];
  const { uri, name, title } = asObject(block);
  return [{ type: "file", url: uri, mimeType, metadata: title === undefined ? { uri, name } : { uri, name, title } }];
}

function hasMoreThanContent(block: JsonObject): boolean {
  if (block.type === "text") return Object.keys(block).length > 2;
  return (block.type !== "image" && block.type !== "audio") || Object.keys(block).length > 3;
}

/** A checkpointer cannot store a bigint, so such a number travels as its digits. */
function plain<Value>(value: Value): Value {
  return mapExactNumbers(value, String);
}
