// The server behind both sides of a pair. It checks nothing, to stay cheap, and speaks one era, so that no client can
// be measured in the other.
import { createInterface } from "node:readline";
import { ECHO, type EchoArguments, echoResult } from "../echo.js";
import { IDENTITY, ownSetup, REVISIONS } from "../setup.js";
import { listen } from "./listen.js";

type Methods = Record<string, (params: { arguments: EchoArguments }) => object>;

const capabilities = { tools: {} };
const resultType = "complete";
const _meta = { "io.modelcontextprotocol/serverInfo": IDENTITY };
const listed = { resultType, ttlMs: 3_600_000, cacheScope: "public", _meta };

const MODERN: Methods = {
  "server/discover": () => ({ supportedVersions: [REVISIONS.modern], capabilities, ...listed }),
  "tools/list": () => ({ tools: [ECHO], ...listed }),
  "tools/call": (params) => ({ resultType, content: echoResult(params.arguments).content, _meta }),
};
const LEGACY: Methods = {
  initialize: () => ({ protocolVersion: REVISIONS.legacy, capabilities, serverInfo: IDENTITY }),
  ping: () => ({}),
  "tools/list": () => ({ tools: [ECHO] }),
  "tools/call": (params) => echoResult(params.arguments),
};

const { era, stdio } = ownSetup();
const methods = era === "modern" ? MODERN : LEGACY;
const headers = ["content-type", "application/json", ...(era === "legacy" ? ["mcp-session-id", "bench"] : [])];

/** A notification gets no reply. */
function replyTo(text: string): string | undefined {
  const { id, method, params } = JSON.parse(text);
  if (id === undefined) return undefined;
  const result = methods[method]?.(params);
  const error = result ? undefined : { code: -32601, message: "Method not found" };
  return JSON.stringify({ jsonrpc: "2.0", id, result, error });
}

if (stdio) {
  createInterface({ input: process.stdin }).on("line", (line) => {
    const reply = replyTo(line);
    if (reply) process.stdout.write(`${reply}\n`);
  });
} else {
  listen((request, response, body) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const reply = replyTo(body.toString());
    if (!reply) return response.writeHead(202).end();
    return response.writeHead(200, [...headers, "content-length", `${Buffer.byteLength(reply)}`]).end(reply);
  });
}
