import { ToolMessage } from "@langchain/core/messages";
import { DynamicStructuredTool, type ToolRunnableConfig } from "@langchain/core/tools";
import { MeshError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import type { CapabilityInfo, Mesh } from "../mesh/mesh.js";
import { faultResult } from "../wire/mcp/encode-reply.js";
import { artifactOf, contentOf, textOf } from "./content.js";

/** A LangChain tool for each capability that the mesh has now. */
export async function tools(mesh: Mesh): Promise<DynamicStructuredTool[]> {
  await mesh.ready();
  return mesh.capabilities().map((capability) => new MeshTool(mesh, capability));
}

class MeshTool extends DynamicStructuredTool {
  /**
   * This tool with a schema that accepts anything. LangChain's own check interprets the schema at each call, throws on
   * a pattern that it cannot read, and names no field. The mesh checks the arguments in its place.
   */
  readonly #unchecked: this;

  constructor(mesh: Mesh, { name, alias, description, inputSchema, annotations }: CapabilityInfo) {
    super({
      name: alias,
      description,
      schema: structuredClone({ type: "object", properties: {}, ...inputSchema } as const),
      responseFormat: "content_and_artifact",
      metadata: { annotations },
      func: (args, _runManager, config) => run(mesh, name, args as JsonObject, config ?? {}),
    });
    this.#unchecked = Object.create(this, { schema: { value: true } });
  }

  override call(...args: Parameters<DynamicStructuredTool["call"]>): ReturnType<DynamicStructuredTool["call"]> {
    return DynamicStructuredTool.prototype.call.apply(this.#unchecked, args);
  }
}

/** For a model's tool call, a failure is a message that the model can act on. For plain arguments it is thrown. */
async function run(mesh: Mesh, name: string, args: JsonObject, { signal, toolCall }: ToolRunnableConfig) {
  let result: Readonly<JsonObject>;
  try {
    result = await mesh.call(name, args, { signal });
  } catch (error) {
    if (!(error instanceof MeshError) || !toolCall?.id || signal?.aborted) throw error;
    result = faultResult(error.fault);
  }
  if (result.isError !== true) return [contentOf(result), artifactOf(result)];
  const text = textOf(result).trim();
  if (!toolCall?.id) throw new Error(`The tool \`${name}\` failed: ${text}`, { cause: result });
  const content = text === "" ? "The tool failed, and did not say why." : contentOf(result);
  return [
    new ToolMessage({
      status: "error",
      content,
      artifact: artifactOf(result),
      tool_call_id: toolCall.id,
      name: toolCall.name,
    }),
    [],
  ];
}
