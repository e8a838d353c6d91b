import { describe, expect, test } from "vitest";
import { ExactNumber, parseJson, stringifyJson } from "../src/index.js";
import { ERAS } from "./support/clients.js";
import { fixture } from "./support/files.js";
import { openKit, openMesh, textOf } from "./support/mesh.js";
import { startGateway } from "./support/processes.js";

const BIG = 9007199254740993n;
const LONG = new ExactNumber("0.12345678901234567890123");
const MIRRORS = Object.fromEntries(ERAS.map((era) => [era, fixture("mirror-server.js", era)]));

/** The official client would round the numbers and strip the fields, so the requests are written here. */
async function send(url, era, method, params = {}) {
  const version = "2026-07-28";
  const isModern = era === "modern";
  const envelope = {
    "io.modelcontextprotocol/protocolVersion": version,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const response = await fetch(url, {
    method: "POST",
    headers: isModern ? { "mcp-protocol-version": version, "mcp-method": method, "mcp-name": params.name ?? "" } : {},
    body: stringifyJson({
      jsonrpc: "2.0",
      id: BIG,
      method,
      params: { ...params, _meta: { ...params._meta, ...(isModern && envelope) } },
    }),
  });
  const text = await response.text();
  expect(text).toContain('"id":9007199254740993,"result"');
  return parseJson(text).result;
}

test("unknown fields and every digit pass through the gateway, both ways, between any two eras", async () => {
  const { url } = await startGateway({ servers: MIRRORS });
  for (const [clientEra, serverEra] of ERAS.flatMap((client) => ERAS.map((server) => [client, server]))) {
    const name = `${serverEra}_mirror`;
    const { tools } = await send(url, clientEra, "tools/list");
    expect(tools.find((tool) => tool.name === name)).toMatchObject({
      inputSchema: { properties: { id: { maximum: BIG, "x-unit": "ids" } } },
      annotations: { futureHint: true },
      future: { of: "tool" },
      _meta: { "example.com/tool": 1 },
    });

    const sent = { arguments: { id: BIG, ratio: LONG }, future: [1], _meta: { tracestate: "a=b", "x/y": {} } };
    const result = await send(url, clientEra, "tools/call", { name, ...sent });
    expect(textOf(result)).toContain('{"id":9007199254740993,"ratio":0.12345678901234567890123}');
    expect(parseJson(textOf(result)).params).toMatchObject({ name: "mirror", ...sent });
    expect(result).toMatchObject({
      content: [{ future: "of block" }, { type: "hologram", depth: 3 }],
      structuredContent: { id: BIG, ratio: LONG },
      future: "of result",
      _meta: { "example.com/result": 2 },
    });
    // What speaks of one hop stays on it.
    expect("resultType" in result).toBe(clientEra === "modern");
    expect(textOf(result).includes("io.modelcontextprotocol/")).toBe(serverEra === "modern");
  }
});

describe.each(ERAS)("the library, with a %s server", (era) => {
  test("sends and returns a big integer as a bigint", async () => {
    const mesh = await openMesh({ servers: { [era]: MIRRORS[era] } });
    const result = await mesh.call(`${era}_mirror`, { id: BIG });
    expect(textOf(result)).toContain('{"id":9007199254740993}');
    expect(result.structuredContent).toStrictEqual({ id: BIG, ratio: LONG });
  });
});

test("a URI that two servers claim is qualified wherever it is cited, and leads back to its own server", async () => {
  const link = (uri) => ({ type: "resource_link", name: "link", uri });
  const kitOf = (name) =>
    openKit({
      resources: ["doc://readme", `doc://${name}`].map((uri) => ({ name: uri, uri, read: () => `from ${name}` })),
      tools: [{ name: "cite", run: () => ({ content: ["doc://readme", `doc://${name}`].map(link) }) }],
      prompts: [{ name: "cite", get: () => [{ role: "user", content: link("doc://readme") }] }],
    });
  const [a, b] = [await kitOf("a"), await kitOf("b")];
  const mesh = await openMesh({ servers: { a: { url: a.url }, b: { url: b.url } } });
  const uri = "capmesh://b/doc://readme";

  expect((await mesh.call("b_cite")).content).toEqual([link(uri), link("doc://b")]);
  expect((await mesh.getPrompt("b_cite")).messages[0].content).toEqual(link(uri));
  expect((await mesh.readResource(uri)).contents).toEqual([{ uri, text: "from b" }]);
  await expect(mesh.readResource("doc://readme")).rejects.toThrow(uri);
  const updates = [];
  await mesh.subscribe(uri, (updated) => updates.push(updated));
  await expect.poll(() => b.resourceUpdated("doc://readme") ?? updates[0]).toBe(uri);
});
