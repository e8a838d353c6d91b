import { describe, expect, test } from "vitest";
import { ERAS, sdkClient } from "./support/clients.js";
import { serveTools, textResult } from "./support/listing.js";
import { openMesh, textOf } from "./support/mesh.js";
import { startGateway } from "./support/processes.js";

const object = (properties) => ({ type: "object", properties });
const namesOf = (tools) => tools.map(({ name }) => name);

test("tools with wrong schemas are repaired or set aside, and the others are served", async () => {
  const url = await serveTools([
    { name: "right", inputSchema: object({}) },
    { name: "no_schema" },
    { name: "no_root", inputSchema: { properties: {} } },
    { name: "int", inputSchema: object({ n: { type: "int" } }) },
    { name: "widget", inputSchema: object({ n: { type: "widget" } }) },
    { name: "right", inputSchema: object({}) },
    { description: "nameless" },
  ]);
  const mesh = await openMesh({ servers: { s: { url } } });

  expect(namesOf(mesh.capabilities())).toEqual(["s_right", "s_no_schema", "s_no_root", "s_int"]);
  expect(mesh.status()[0].replicas[0].setAside).toEqual([
    { tool: "widget", reason: 'its schema has the unknown type "widget"' },
    { tool: "right", reason: "the server lists another tool under this name" },
    { tool: "", reason: "it has no name" },
  ]);
  await expect(mesh.call("s_int", { n: "1" })).rejects.toMatchObject({
    code: "invalid_arguments",
    delivery: "unsent",
    message: "Invalid arguments for `s_int`. `n` must be of type integer, not string.",
  });
});

test.each(ERAS)("no wrong field makes the official %s client refuse the gateway's list or a call", async (era) => {
  const faults = [
    { description: null, title: 1, annotations: null, outputSchema: null, _meta: [] },
    { annotations: { readOnlyHint: "yes", destructiveHint: null, title: 1 }, icons: "icon.png" },
    { annotations: [], icons: [{ src: "icon.png", sizes: "48x48" }] },
    { inputSchema: { required: true, properties: { a: true, b: "string" } } },
    { inputSchema: { $schema: null, ...object({ a: { $ref: "#/gone" } }) } },
    { outputSchema: { properties: { a: { type: "int" } }, required: "a" } },
    { outputSchema: object({ a: { $ref: "#/gone" } }) },
    { outputSchema: object({ a: { pattern: "(?P<a>b)" } }) },
  ];
  const listed = faults.map((fields, index) => ({ name: `t${index}`, ...fields }));
  const url = await serveTools(listed, () => ({ ...textResult("ran"), structuredContent: { a: 1 } }));
  const client = await sdkClient((await startGateway({ servers: { s: { url, namespace: "" } } })).url, era);

  expect(namesOf((await client.listTools()).tools)).toEqual(namesOf(listed));
  const results = await Promise.all(listed.map(({ name }) => client.callTool({ name }).then(textOf, String)));
  expect(results).toEqual(listed.map(() => "ran"));
});

test("awkward names reach their own tools, by name and by alias", async () => {
  const names = ["a.b", "a_b", "a/b", "a b", "s_a_b", "读取", "写入", `${"x".repeat(70)}1`, `${"x".repeat(70)}2`];
  const url = await serveTools(
    names.map((name) => ({ name })),
    ({ name }) => textResult(name),
  );
  const other = await serveTools([{ name: "c" }, { name: "b_c" }], ({ name }) => textResult(name));
  const mesh = await openMesh({
    servers: { s: { url }, t: { url: other, include: ["b_c"] }, t_b: { url: other, include: ["c"] } },
  });

  for (const form of ["name", "alias"]) {
    const results = await Promise.all(mesh.capabilities().map((capability) => mesh.call(capability[form])));
    expect(results.map(textOf)).toEqual([...names, "b_c", "c"]);
  }
  await expect(mesh.call("t_b_c")).rejects.toThrow(/Did you mean `t_b_c_\w{8}` or `t_b_c_\w{8}`/);
});

test("an object that arrives as JSON text reaches the server as an object", async () => {
  const url = await serveTools([{ name: "t", inputSchema: object({ a: { type: "object" }, b: { type: "string" } }) }]);
  const mesh = await openMesh({ servers: { s: { url } } });

  const result = await mesh.call("s_t", { a: '{"x":1}', b: '{"x":1}' });

  expect(JSON.parse(textOf(result)).arguments).toEqual({ a: { x: 1 }, b: '{"x":1}' });
});

describe("a result under an output schema", () => {
  async function open(strictOutput) {
    const listed = [{ name: "t", outputSchema: object({ n: { type: "integer" } }) }];
    const url = await serveTools(listed, (params) => params.arguments);
    const mesh = await openMesh({ servers: { s: { url, strictOutput } } });
    return {
      returning: (result) => mesh.call("s_t", result),
      breaches: () => mesh.status()[0].replicas[0].outputBreaches,
    };
  }
  const breaches = [
    [textResult("ran"), "It has no structured content."],
    [{ content: [], structuredContent: { n: "1" } }, "`n` must be of type integer, not string."],
  ];

  test.each(breaches)("%j is delivered, and counted as a breach", async (result) => {
    const server = await open(false);
    expect(await server.returning(result)).toEqual(result);
    expect(server.breaches()).toBe(1);
  });

  test.each(breaches)("%j is a fault under `strictOutput`", async (result, reason) => {
    await expect((await open(true)).returning(result)).rejects.toMatchObject({
      code: "contract_mismatch",
      delivery: "answered",
      message: expect.stringContaining(reason),
    });
  });

  test.each([
    { content: [], isError: true },
    { content: [], structuredContent: { n: 1 } },
  ])("%j is no breach", async (result) => {
    const server = await open(true);
    expect(await server.returning(result)).toEqual(result);
    expect(server.breaches()).toBe(0);
  });
});

test("200 tools are all listed, and `include` and `exclude` choose among them", async () => {
  const url = await serveTools(
    Array.from({ length: 200 }, (_, n) => ({ name: `${n % 2 ? "odd" : "even"}/tool.${n}` })),
  );
  const servers = {
    all: { url },
    some: { url, include: ["odd*", "even/tool.0"], exclude: ["*1"] },
    none: { url, include: [] },
  };
  const client = await sdkClient((await startGateway({ servers })).url, "modern");

  const names = namesOf((await client.listTools()).tools);

  const counts = Object.keys(servers).map((server) => names.filter((name) => name.startsWith(server)).length);
  expect(counts).toEqual([200, 81, 0]);
  await expect(client.callTool({ name: "some_odd_tool_1" })).rejects.toThrow("There is no tool");
});
