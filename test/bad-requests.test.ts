import { createInterface } from "node:readline";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ANSWERS_ALL } from "./support/answering.js";
import { fixture, writeConfig } from "./support/files.js";
import { CLI, start, startGateway } from "./support/processes.js";

const CONFIG = { servers: { kit: { ...fixture("kit-server.js"), namespace: "" } }, state: "memory" };
const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
const requestOf = (method, params) => ({ jsonrpc: "2.0", id: 1, method, params });
const callText = (args) =>
  `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"seen","arguments":${args}}}`;

/** Each starts a gateway, and gives the function that sends it one text and resolves with the reply, if one comes. */
const TRANSPORTS = {
  async HTTP() {
    const gateway = await startGateway(CONFIG);
    const send = async (body, headers) => {
      const response = await fetch(gateway.url, { method: "POST", body, headers });
      expect(response.status).toBeLessThan(500);
      return response.status === 202 ? undefined : response.json();
    };
    return { gateway, send };
  },
  async stdio() {
    const gateway = start({
      command: process.execPath,
      args: [CLI, "serve", "--stdio", "--config", writeConfig(CONFIG)],
    });
    const lines = createInterface({ input: gateway.child.stdout })[Symbol.asyncIterator]();
    const send = async (text, _headers, isAnswered = true) => {
      gateway.child.stdin.write(`${text}\n`);
      while (isAnswered) {
        const message = JSON.parse((await lines.next()).value);
        if (message.method === undefined) return message;
      }
    };
    return { gateway, send };
  },
};

const BAD = [
  ['{"jsonrpc":', -32700, "not valid JSON"],
  ['"ping"', -32600, "JSON object"],
  [`[${callText("{}")}]`, -32600, "Batches"],
  ['{"id":1,"method":"ping"}', -32600, '"jsonrpc": "2.0"'],
  ['{"jsonrpc":"2.0","id":{},"method":"ping"}', -32600, "`id`"],
  ['{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}', -32600, "`params`"],
  [JSON.stringify(requestOf("tools/dance")), -32601, "tools/dance"],
  [JSON.stringify(requestOf("tools/call", {})), -32602, "`name`"],
  [JSON.stringify(requestOf("tools/call", { name: "sean" })), -32602, "Did you mean `seen`"],
  [JSON.stringify(requestOf("tools/list", { _meta: { [VERSION_KEY]: "2026-07-28" } })), -32602, "clientCapabilities"],
  [callText("[]"), -32602, "`arguments`"],
  [callText(`${"[".repeat(100_000)}${"]".repeat(100_000)}`), -32600, "nested deeper than 128"],
  [callText(`{"text":"${"x".repeat(17 * 2 ** 20)}"}`), -32600, "over the limit of 16MB"],
];

const VALID = [
  ["initialize", { protocolVersion: "2025-11-25", capabilities: { roots: {} } }],
  ["server/discover", {}],
  ["tools/list", { cursor: "" }],
  ["tools/call", { name: "user_get", arguments: { id: 1, style: "bold" } }],
  ["tools/call", { name: "seen", requestState: "a.b", inputResponses: { q: { action: "accept" } } }],
  ["prompts/get", { name: "greet", arguments: { name: "Ada" } }],
  ["resources/read", { uri: "kit://notes/1" }],
  ["resources/subscribe", { uri: "kit://logo" }],
  ["resources/unsubscribe", { uri: "kit://logo" }],
  ["logging/setLevel", { level: "info" }],
  ["tasks/update", { taskId: "a.b", inputResponses: {} }],
  [
    "completion/complete",
    {
      ref: { type: "ref/prompt", name: "greet" },
      argument: { name: "name", value: "A" },
      context: { arguments: { tone: "!" } },
    },
  ],
];

const MODERN_META = {
  [VERSION_KEY]: "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": { ...ANSWERS_ALL, extensions: { "io.modelcontextprotocol/tasks": {} } },
  "io.modelcontextprotocol/logLevel": "info",
};

const pathsOf = (value) =>
  typeof value === "object"
    ? Object.entries(value).flatMap(([key, inner]) => [[key], ...pathsOf(inner).map((path) => [key, ...path])])
    : [];
const replaced = (value, [key, ...rest], by) =>
  key === undefined ? by : { ...value, [key]: replaced(value[key], rest, by) };

const odd = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(undefined, { toString: 1 }, JSON.parse('{"__proto__":{"a":1}}'), "constructor", "\ud800%", "", 1e20),
);

/** A valid request of either era, with one part of it replaced. */
const mutant = fc.tuple(fc.constantFrom(...VALID), fc.boolean()).chain(([[method, params], isModern]) => {
  const _meta = { progressToken: 1, "capmesh/idempotencyKey": "k", ...(isModern && MODERN_META) };
  const valid = requestOf(method, { ...params, _meta });
  const headers = {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": method,
    "mcp-name": params.name ?? params.uri ?? params.taskId,
  };
  return fc
    .tuple(fc.constantFrom(...pathsOf(valid)), odd)
    .map(([path, by]) => [replaced(valid, path, by), isModern ? headers : {}]);
});

describe.each(Object.keys(TRANSPORTS))("a gateway over %s", (transport) => {
  test("names the cause of each bad request, and serves on", async () => {
    const { send } = await TRANSPORTS[transport]();
    for (const [text, code, cause] of BAD) {
      expect((await send(text)).error).toMatchObject({ code, message: expect.stringContaining(cause) });
      expect((await send(callText("{}"))).result.structuredContent).toMatchObject({ runs: 0 });
    }
  });

  test("meets no internal error in arbitrary JSON, or in a valid request with any part changed", async () => {
    const { gateway, send } = await TRANSPORTS[transport]();
    const messages = fc.oneof({ arbitrary: mutant, weight: 9 }, fc.tuple(fc.jsonValue(), fc.constant({})));
    const property = fc.asyncProperty(messages, async ([message, headers]) => {
      const isNotification = message?.jsonrpc === "2.0" && message.id === undefined;
      const reply = await send(JSON.stringify(message), headers, !isNotification);
      expect(reply?.jsonrpc).toBe(isNotification ? undefined : "2.0");
      expect(JSON.stringify(reply ?? {})).not.toMatch(/internal error/i);
    });
    await fc.assert(property, { seed: 1, numRuns: 600 });
    expect((await send(callText("{}"))).result.isError).toBeUndefined();
    expect(gateway.stderr).not.toContain('"level":"error"');
  });
});
