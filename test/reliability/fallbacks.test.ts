import { expect, test } from "vitest";
import { ToolError } from "../../src/server/index.js";
import { closedPort } from "../fixtures/raw-servers.js";
import { answeringClient } from "../support/answering.js";
import { modernRequest } from "../support/clients.js";
import { openKit, openMesh, textOf } from "../support/mesh.js";
import { startGateway } from "../support/processes.js";
import { faultOf, kill, openStage } from "./stage.js";

async function withSpare(fallback = "spare_write") {
  const stage = openStage();
  const [main, spare] = await Promise.all([stage.plain("main"), stage.plain("spare")]);
  const servers = { main: { url: main.url }, spare: { url: spare.url } };
  return { stage, main, spare, mesh: await openMesh({ servers, capabilities: { main_write: { fallback } } }) };
}

const nowhere = async () => ({ url: `http://127.0.0.1:${await closedPort()}/mcp` });

test("an outage leads to the fallback, whose result a repeat of the key gets", async () => {
  const { stage, main, mesh } = await withSpare();
  await kill(main);
  const result = await mesh.call("main_write", { id: "1" }, { key: "k" });
  await main.restart();
  expect(await mesh.call("main_write", { id: "1" }, { key: "k" })).toEqual(result);
  expect(stage.effects("1")).toEqual(["spare"]);
});

test("when the fallback is down too, the fault lists the attempts at both", async () => {
  const { main, spare, mesh } = await withSpare();
  await Promise.all([kill(main), kill(spare)]);
  const { code, attempts } = await faultOf(mesh.call("main_write", { id: "1" }));
  expect(code).toBe("unavailable");
  expect(new Set(attempts.map(({ provider }) => provider))).toEqual(new Set(["main", "spare"]));
});

test("a write of unknown outcome never falls back, nor does its repeat once the server is down", async () => {
  const { stage, main, mesh } = await withSpare();
  const write = () => faultOf(mesh.call("main_write", { id: "1", drop: true }));
  expect((await write()).code).toBe("outcome_unknown");
  await kill(main);
  expect((await write()).code).toBe("outcome_unknown");
  expect(stage.arrivals("1")).toEqual(["main"]);
});

test("only the errors that are named lead to it, and `input` renames the arguments", async () => {
  const fail = ({ code, text }) => Promise.reject(new ToolError(text, { code }));
  const kit = await openKit({
    tools: [
      { name: "save", run: fail },
      { name: "put", run: (args) => args },
    ],
  });
  const fallback = { to: "put", on: [-32002, "disk full"], input: { name: "path" } };
  const mesh = await openMesh({
    servers: { kit: { url: kit.url, namespace: "" } },
    capabilities: { save: { fallback } },
  });
  const byCode = await mesh.call("save", { path: "a.txt", code: -32002, text: "No." });
  expect(byCode.structuredContent).toEqual({ name: "a.txt", code: -32002, text: "No." });
  expect((await mesh.call("save", { text: "The disk full." })).isError).toBeFalsy();
  expect(await mesh.call("save", { code: -32003, text: "No." })).toMatchObject({ isError: true });
});

test("it serves while the first server has never been up", async () => {
  const stage = openStage();
  const [main, { url }] = await Promise.all([nowhere(), stage.plain("spare")]);
  const mesh = await openMesh({
    servers: { main, spare: { url } },
    capabilities: { main_write: { fallback: "spare_write" } },
  });
  expect(textOf(await mesh.call("main_write", { id: "1" }))).toMatch(/^spare /);
  await stage.plain("main", { port: Number(new URL(main.url).port) });
  await mesh.refresh();
  expect(textOf(await mesh.call("main_write", { id: "2" }))).toMatch(/^main /);
});

test("a modern client can answer a fallback's question, and follow its task", async () => {
  const stage = openStage();
  const [main, spare] = await Promise.all([stage.kit("main", { state: "main" }), stage.kit("spare")]);
  const { url } = await startGateway({
    servers: { main: { url: main.url }, spare: { url: spare.url } },
    capabilities: { main_write: { fallback: "spare_write" }, main_task: { fallback: "spare_task" } },
  });
  const client = await answeringClient(url, "modern");
  await client.listTools();
  await kill(main);

  const answered = await client.callTool({ name: "main_write", arguments: { id: "1", asks: true } });
  expect(textOf(answered)).toMatch(/^Ada /);

  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const request = async (method, params) => (await modernRequest(url, method, params, { capabilities })).result;
  const { taskId } = await request("tools/call", { name: "main_task", arguments: { id: "2" } });
  await expect.poll(() => request("tasks/get", { taskId })).toMatchObject({ status: "completed" });
  expect([stage.effects("1"), stage.effects("2")]).toEqual([["spare"], ["spare"]]);
});
