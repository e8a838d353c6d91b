import type { ToolMessage } from "@langchain/core/messages";
import type { DynamicStructuredTool } from "@langchain/core/tools";
import { offerLoad } from "./load.js";

/** Invokes the one tool as an agent does: with a model's tool call, for a ToolMessage. */
export function offerToolLoad([tool]: readonly DynamicStructuredTool[]): void {
  if (!tool) throw new Error("The upstream's tool was not listed");
  offerLoad<ToolMessage>({
    call: (args) => tool.invoke({ type: "tool_call", id: `call_${args.id}`, name: tool.name, args }),
    textOf: ({ content }) => content,
  });
}
