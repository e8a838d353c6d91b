import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";

export const ERAS = ["modern", "legacy"];

/**
 * The official client in one era, connected to a URL or to a `{ command, args }` for the running test.
 * `prepare` can set its handlers before it connects.
 */
export async function sdkClient(target, era, { capabilities = {}, headers, prepare } = {}) {
  const versionNegotiation = { mode: era === "modern" ? { pin: "2026-07-28" } : "legacy" };
  const client = new Client({ name: "test", version: "1.0.0" }, { capabilities, versionNegotiation });
  prepare?.(client);
  const transport =
    typeof target === "string"
      ? new StreamableHTTPClientTransport(new URL(target), { requestInit: { headers } })
      : new StdioClientTransport({ stderr: "ignore", ...target });
  onTestFinished(() => client.close());
  await client.connect(transport);
  return client;
}

/** One modern request, with no client in between. Resolves with the HTTP status, the headers and the JSON-RPC reply. */
export async function modernRequest(url, method, params = {}, { capabilities = {}, headers, signal } = {}) {
  const name = params.name ?? params.uri ?? params.taskId;
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": capabilities,
    ...params._meta,
  };
  const response = await fetch(url, {
    method: "POST",
    signal,
    headers: {
      "content-type": "application/json",
      accept: "application/json",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": method,
      ...(name === undefined ? {} : { "mcp-name": name }),
      ...headers,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } }),
  });
  return { status: response.status, headers: response.headers, ...(await response.json()) };
}
