// The load for a server: the least that speaks MCP over HTTP, so that the cores are left to the server.
import { Pool } from "undici";
import { IDENTITY, ownSetup, ownTargetUrl, REVISIONS } from "../setup.js";
import { firstText, offerLoad, type ToolResult } from "./load.js";

const { era, key } = ownSetup();
const { origin, pathname: path } = ownTargetUrl();
const pool = new Pool(origin);
const shared: Record<string, string> = {
  "content-type": "application/json",
  accept: "application/json, text/event-stream",
  "mcp-protocol-version": REVISIONS[era],
  ...(key && { authorization: `Bearer ${key}` }),
};
const MODERN_META = {
  "io.modelcontextprotocol/protocolVersion": REVISIONS.modern,
  "io.modelcontextprotocol/clientInfo": IDENTITY,
  "io.modelcontextprotocol/clientCapabilities": {},
};
const _meta = era === "modern" ? MODERN_META : undefined;
let lastId = 0;

function headersFor(method: string, name?: string): string[] {
  const mirrored = era === "modern" ? ["mcp-method", method, ...(name ? ["mcp-name", name] : [])] : [];
  return [...Object.entries(shared).flat(), ...mirrored];
}

function post(headers: string[], message: object): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    pool.dispatch(
      { path, method: "POST", headers, body: JSON.stringify(message) },
      {
        onRequestStart() {},
        onResponseStart(_controller, _status, { "mcp-session-id": session }) {
          if (session) shared["mcp-session-id"] = String(session);
        },
        onResponseData: (_controller, chunk) => chunks.push(chunk),
        onResponseEnd: () => resolve(Buffer.concat(chunks).toString()),
        onResponseError: (_controller, error) => reject(error),
      },
    );
  });
}

async function request<Result>(method: string, params: object, headers = headersFor(method)): Promise<Result> {
  const id = ++lastId;
  const body = await post(headers, { jsonrpc: "2.0", id, method, params });
  // A slow reply may come as a stream, whose last event it is.
  const reply = JSON.parse(body.startsWith("{") ? body : body.slice(body.lastIndexOf("\ndata:") + "\ndata:".length));
  if (reply.id !== id || !reply.result) throw new Error(`${method} ${id} was answered with ${body.slice(0, 500)}`);
  return reply.result;
}

if (era === "legacy") {
  await request("initialize", { protocolVersion: REVISIONS.legacy, capabilities: {}, clientInfo: IDENTITY });
  await post(headersFor("notifications/initialized"), { jsonrpc: "2.0", method: "notifications/initialized" });
}
const { tools } = await request<{ tools: { name: string }[] }>("tools/list", { _meta });
const name = tools[0]?.name;
const callHeaders = headersFor("tools/call", name);

offerLoad({
  call: (args) => request<ToolResult>("tools/call", { name, arguments: args, _meta }, callHeaders),
  textOf: firstText,
});
