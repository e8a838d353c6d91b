// A bare MCP server of one `era`, on HTTP or `stdio`. With `listChanged` it keeps a stream open for announcements.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { note, setup } from "./journal.js";
import { callTool, listTools, script } from "./plain-tools.js";

const { era = "modern", listChanged = false } = setup;
const capabilities = { tools: { listChanged } };
const serverInfo = { name: setup.name, version: "1.0.0" };
const listed = { resultType: "complete", ttlMs: 3_600_000, cacheScope: "public" };
const sessions = new Set();

const METHODS = {
  modern: {
    "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities, ...listed }),
    "tools/list": () => ({ ...listTools(), ...listed }),
    "tools/call": async (params) => ({ ...(await callTool(params)), resultType: "complete" }),
  },
  legacy: {
    initialize: () => ({ protocolVersion: "2025-11-25", capabilities, serverInfo }),
    ping: () => ({}),
    "tools/list": listTools,
    "tools/call": callTool,
  },
}[era];

async function replyTo({ id, method, params }, session) {
  if (method === "subscriptions/listen") {
    const _meta = { "io.modelcontextprotocol/subscriptionId": id };
    const acknowledged = { notifications: { toolsListChanged: true }, _meta };
    return JSON.stringify({ jsonrpc: "2.0", method: "notifications/subscriptions/acknowledged", params: acknowledged });
  }
  const result = await METHODS[method]?.(params, session);
  const error = result ? undefined : { code: -32601, message: "Method not found" };
  return JSON.stringify({ jsonrpc: "2.0", id, result, error });
}

async function onRequest(request, response) {
  const stream = (text) => response.writeHead(200, { "content-type": "text/event-stream" }).write(text);
  const session = request.headers["mcp-session-id"];
  if (session && !sessions.has(session)) return response.writeHead(404).end();
  if (request.method === "GET" && session && listChanged) return stream(": open\n\n");
  if (request.method !== "POST") return response.writeHead(405).end();
  const message = await json(request);
  if (message.id === undefined) return response.writeHead(202).end();
  const args = message.params?.arguments;
  if (args?.id !== undefined) {
    const arrivals = note(`arrival-${args.id}`);
    const { status, headers, times = arrivals } = script().refusal ?? {};
    if (status && arrivals <= times) return response.writeHead(status, headers).end();
  }
  const reply = await replyTo(message, session);
  if (args?.drop) return request.socket.destroy();
  if (message.method === "subscriptions/listen") return stream(`data: ${reply}\n\n`);
  if (era === "legacy" && message.method === "initialize") {
    const opened = randomUUID();
    sessions.add(opened);
    response.setHeader("mcp-session-id", opened);
  }
  response.writeHead(200, { "content-type": "application/json" }).end(reply);
}

if (setup.stdio) {
  note(`pid-${process.pid}`);
  const lines = createInterface({ input: process.stdin }).on("close", () => process.exit());
  lines.on("line", async (line) => {
    const message = JSON.parse(line);
    if (message.id !== undefined) console.log(await replyTo(message));
  });
} else {
  const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) =>
    onRequest(request, response).catch(() => response.destroy()),
  );
  server.listen(setup.port, setup.host, () => console.log(`http://${setup.host}:${server.address().port}/mcp`));
}
