// What a span says, in the terms of OpenTelemetry's conventions for MCP.
import type { Attributes } from "@opentelemetry/api";
import type { Call } from "../core/call.js";
import { type CallReport, statusOf } from "../core/report.js";
import { excerpt } from "../core/wording.js";

export type Ending = Pick<CallReport, "call" | "outcome" | "tool" | "prompt" | "sizeBytes">;

/** A caller chooses a URI, and a long one must not make the collector refuse a whole batch. */
const LONGEST_URI = 1024;

export function originAttributes({ origin: { transport, session, address } = {}, caller }: Call): Attributes {
  return {
    // In the library a session is what the application calls its conversation.
    [transport ? "mcp.session.id" : "gen_ai.conversation.id"]: session && excerpt(session),
    "client.address": address,
    "network.transport": transport,
    "network.protocol.name": transport === "tcp" ? "http" : undefined,
    "enduser.id": caller.id,
  };
}

export function endingAttributes({ call: { method, name }, outcome, tool, prompt, sizeBytes }: Ending): Attributes {
  const status = statusOf(outcome);
  const rpcCode = outcome.kind === "fault" ? outcome.error?.code.toString() : undefined;
  return {
    "mcp.method.name": method,
    "gen_ai.operation.name": method === "tools/call" ? "execute_tool" : undefined,
    "gen_ai.tool.name": tool,
    "gen_ai.prompt.name": prompt,
    "mcp.resource.uri": method.startsWith("resources/") ? shownUri(name) : undefined,
    "error.type": outcome.kind === "fault" || status === "tool_error" ? (rpcCode ?? status) : undefined,
    "rpc.response.status_code": rpcCode,
    "capmesh.response.size_bytes": sizeBytes,
  };
}

function shownUri(uri: string): string {
  return excerpt(uri.replace(/(?<=:\/\/)[^/?#]+(?=@)/, "***"), LONGEST_URI);
}
