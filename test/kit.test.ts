import { join } from "node:path";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { answeringClient, subscribe, wantLogs } from "./support/answering.js";
import { ERAS, modernRequest, sdkClient } from "./support/clients.js";
import { fixture, ROOT } from "./support/files.js";
import { openKit, openMesh, textOf } from "./support/mesh.js";
import { start, startServing } from "./support/processes.js";

describe.each(ERAS.flatMap((era) => ["HTTP", "stdio"].map((transport) => [era, transport])))(
  "a kit server, with the official %s client over %s",
  (era, transport) => {
    async function connect() {
      const target =
        transport === "HTTP" ? (await startServing(fixture("kit-server.js", "http"))).url : fixture("kit-server.js");
      const client = await answeringClient(target, era);
      const call = (name, args = {}, options = {}, params = {}) =>
        client.callTool({ name, arguments: args, ...params }, options);
      return { client, call, seen: async () => (await call("seen")).structuredContent };
    }

    test("runs tools, with errors, progress, logs, cancellation and questions", async () => {
      const { client, call, seen } = await connect();
      expect(client.getInstructions()).toBe("Be kind.");
      expect(client.getServerVersion()).toMatchObject({ name: "kit", version: "1.2.3" });
      const { tools } = await client.listTools();
      expect(tools.find(({ name }) => name === "user_get")).toMatchObject({
        inputSchema: { required: ["id"] },
        annotations: { readOnlyHint: true },
      });

      expect((await call("user_get", { id: 1 })).structuredContent).toEqual({ id: 1, style: "plain" });
      expect(textOf(await call("user_get", { id: "one" }))).toMatch(/`id`.*integer/);
      expect(textOf(await call("user_get", { id: 13 }))).toMatch(/`id`: is unlucky/);
      await expect(call("user_gte")).rejects.toMatchObject({ code: -32602 });
      const refused = await call("refuse");
      expect(refused).toMatchObject({ isError: true, content: [{ text: "The till is closed." }] });
      const failed = [await call("crash"), await call("user_get", { id: 0 })];
      expect(failed.map(textOf)).toEqual(Array(2).fill(expect.stringContaining("internal error")));
      expect(JSON.stringify([refused, failed])).not.toContain("secret");

      const progress = [];
      await call("chatter", {}, { onprogress: (step) => progress.push(step) }, await wantLogs(client, "warning"));
      expect(progress).toEqual([{ progress: 1, total: 2, message: "half" }]);
      expect(client.heard("message")).toEqual([{ level: "error", data: { big: true } }]);

      const abort = new AbortController();
      await expect(call("wait", {}, { signal: abort.signal, onprogress: () => abort.abort() })).rejects.toThrow();
      await expect.poll(seen).toMatchObject({ aborted: 1 });

      expect(textOf(await call("interview"))).toBe("Ada, Ada says, file:///Ada");
      expect(await seen()).toMatchObject({ runs: 1 });
    });

    test("serves prompts, resources, completion, subscriptions and changed lists", async () => {
      const { client, call } = await connect();
      expect((await client.listPrompts()).prompts[0].arguments).toEqual([
        { name: "name", description: "Whom", required: true },
        { name: "tone", required: false },
      ]);
      const greet = (args) => client.getPrompt({ name: "greet", arguments: args });
      expect((await greet({ name: "Bob" })).messages).toEqual([
        { role: "user", content: { type: "text", text: "Greet Bob" } },
      ]);
      await expect(greet({})).rejects.toMatchObject({ code: -32602, message: expect.stringContaining("`name`") });
      await expect(greet({ name: "crash" })).rejects.toMatchObject({
        code: -32603,
        message: expect.not.stringContaining("secret"),
      });

      expect((await client.listResources()).resources.map(({ uri }) => uri)).toEqual(["kit://logo"]);
      const [{ uriTemplate }] = (await client.listResourceTemplates()).resourceTemplates;
      const read = async (uri) => (await client.readResource({ uri })).contents;
      expect(await read("kit://logo")).toEqual([{ uri: "kit://logo", mimeType: "image/png", blob: "AQID" }]);
      expect(await read("kit://notes/a%20b")).toEqual([{ uri: "kit://notes/a%20b", text: "Note a b" }]);
      await expect(read("kit://notes/none")).rejects.toThrow("no resource");

      const names = await client.complete({
        ref: { type: "ref/prompt", name: "greet" },
        argument: { name: "name", value: "A" },
        context: { arguments: { tone: "!" } },
      });
      expect(names.completion.values).toEqual(["Ada!", "Alan!"]);
      const ids = await client.complete({
        ref: { type: "ref/resource", uri: uriTemplate },
        argument: { name: "id", value: "" },
      });
      expect(ids.completion).toMatchObject({ values: { length: 100 }, total: 150, hasMore: true });

      await subscribe(client, "kit://notes/1");
      await call("touch", { uri: "kit://notes/2" });
      await call("touch", { uri: "kit://notes/1" });
      await call("grow");
      await expect.poll(() => client.heard("tools/list_changed")).toHaveLength(1);
      expect(client.heard("resources/updated").map(({ uri }) => uri)).toEqual(["kit://notes/1"]);
      expect(client.heard("resources/list_changed")).toEqual([]);
      expect(textOf(await call("new"))).toBe("fresh");
    });
  },
);

describe("a kit process", () => {
  const request = (name) => `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name } })}\n`;

  test("keeps console.log off stdout, and at the end of stdin finishes its call and exits", async () => {
    const kit = start(fixture("kit-server.js"));
    kit.child.stdin.end(request("chatter"));
    expect(await kit.exited).toBe(0);
    expect(
      kit.stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line))
        .at(-1),
    ).toMatchObject({ id: 1 });
    expect(kit.stderr).toContain("printed by a tool");
  });

  test("on SIGTERM cancels a call that outlasts `drain`, and exits", async () => {
    const kit = await startServing(fixture("kit-server.js", "http"));
    const call = async (name) => (await modernRequest(kit.url, "tools/call", { name })).result;
    const waiting = call("wait");
    await expect.poll(() => call("seen")).toMatchObject({ structuredContent: { waiting: 1 } });
    kit.child.kill("SIGTERM");
    expect(await waiting).toMatchObject({ content: [] });
    expect(await kit.exited).toBe(0);
  });
});

test("the types infer from zod and from JSON Schema", async () => {
  const options = "--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node";
  const args = [join(ROOT, "node_modules/typescript/bin/tsc"), ...options.split(" "), "test/fixtures/kit-types.ts"];
  const compiler = start({ command: process.execPath, args }, { cwd: ROOT });
  expect([await compiler.exited, compiler.stdout]).toEqual([0, ""]);
});

test("an exception is logged under the reference that the caller is given", async () => {
  const kit = await openKit({ tools: [{ name: "t", run: () => Promise.reject(new Error("disk full")) }] });
  const { result } = await modernRequest(kit.url, "tools/call", { name: "t" });
  expect(kit.logs).toMatchObject([{ level: "error", message: expect.stringContaining("disk full") }]);
  expect(textOf(result)).toContain(kit.logs[0].reference);
});

test.each([
  ["nothing", undefined, { content: [] }],
  ["a list", [1], { content: [{ type: "text", text: "[1]" }] }],
  ["a date", new Date(0), { content: [{ type: "text", text: '"1970-01-01T00:00:00.000Z"' }] }],
  ["a whole result", { content: [], isError: true }, { content: [], isError: true }],
  [
    "an empty page of data",
    { content: [], total: 0 },
    { content: [{ type: "text", text: '{"content":[],"total":0}' }], structuredContent: { content: [], total: 0 } },
  ],
])("a tool with no output schema returns %s", async (_, value, expected) => {
  const kit = await openKit({ tools: [{ name: "t", run: () => value }] });
  expect(await (await sdkClient(kit.url, "legacy")).callTool({ name: "t" })).toEqual(expected);
});

test("plain JSON Schema holds both arguments and results", async () => {
  const schema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
  const run = ({ n }) => (n === 0 ? {} : { n: n + 1 });
  const { url } = await openKit({ tools: [{ name: "t", input: schema, output: schema, run }] });
  const call = async (args) => (await modernRequest(url, "tools/call", { name: "t", arguments: args })).result;
  expect((await call({ n: 1 })).structuredContent).toEqual({ n: 2 });
  expect(textOf(await call({ n: "x" }))).toMatch(/`n`.*number/);
  expect(textOf(await call({ n: 0 }))).toContain("internal error");
});

test("z.number() takes a long decimal as the nearest double, and refuses an integer that it would round", async () => {
  const { url } = await openKit({ tools: [{ name: "t", input: z.object({ n: z.number() }), run: ({ n }) => n }] });
  const call = async (n) => {
    const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"n":${n}}}}`;
    return textOf((await (await fetch(url, { method: "POST", body })).json()).result);
  };
  expect(await call("3.14159265358979323846")).toBe(`${Math.PI}`);
  expect(await call("9007199254740993")).toContain("Invalid arguments");
});

test("a question that the client cannot answer, or answers wrongly, ends the call", async () => {
  const requestedSchema = { type: "object", properties: { age: { type: "integer" } }, required: ["age"] };
  const run = (_, { elicit }) => elicit({ message: "Age?", requestedSchema });
  const { url } = await openKit({ tools: [{ name: "t", run }] });
  expect((await modernRequest(url, "tools/call", { name: "t" })).error).toMatchObject({ code: -32021 });
  expect(textOf(await (await sdkClient(url, "legacy")).callTool({ name: "t" }))).toContain("elicitation");
  const elicitation = () => ({ action: "accept", content: { age: "old" } });
  const mesh = await openMesh({ servers: { kit: { url } } }, { answer: { elicitation } });
  expect(textOf(await mesh.call("kit_t"))).toMatch(/does not fit the form.*`age`/);
});

test("`health` decides /readyz, and not /healthz", async () => {
  let health = () => true;
  const { url } = await openKit({ health: () => health() });
  const statuses = () =>
    Promise.all(["/readyz", "/healthz"].map(async (path) => (await fetch(new URL(path, url))).status));
  expect(await statuses()).toEqual([200, 200]);
  health = async () => false;
  expect(await statuses()).toEqual([503, 200]);
  health = () => JSON.parse("");
  expect(await statuses()).toEqual([503, 200]);
});

const run = () => "";
test.each([
  [{ tools: [{ name: "t" }] }, "needs a `run`"],
  [{ tools: [{ name: "t", run, effect: "pure" }] }, "read, idempotent or write"],
  [{ tools: [{ name: "t", run, input: { path: z.string() } }] }, "z.object"],
  [{ tools: [{ name: "t", run, input: z.object({ at: z.date() }) }] }, "no JSON Schema form"],
  [{ tools: [{ name: "t", run, input: z.string() }] }, "cannot be served"],
  [{ tools: Array(2).fill({ name: "t", run }) }, "another tool under this name"],
  [{ prompts: Array(2).fill({ name: "p", get: run }) }, "Two prompts"],
  [{ prompts: [{ name: "p" }] }, "needs a `get`"],
  [{ resources: [{ uri: "a://b", read: run }] }, "needs a `name`"],
])("a definition that cannot be served is refused, by `serve` and by `update` (%#)", async (offers, message) => {
  await expect(openKit(offers)).rejects.toThrow(message);
  const kit = await openKit({ tools: [{ name: "kept", run }] });
  expect(() => kit.update(offers)).toThrow(message);
  expect((await modernRequest(kit.url, "tools/list")).result.tools).toMatchObject([{ name: "kept" }]);
});
