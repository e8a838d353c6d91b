import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { answerers, answeringClient } from "./support/answering.js";
import { modernRequest } from "./support/clients.js";
import { fixture, tempFolder } from "./support/files.js";
import { openMesh, textOf } from "./support/mesh.js";
import { startGateway, startServing } from "./support/processes.js";

const capabilities = { elicitation: {}, extensions: { "io.modelcontextprotocol/tasks": {} } };
const ADA = { who: { action: "accept", content: { name: "Ada" } } };

/** One state, and the means to start servers on it and to watch and release their tasks. */
function taskFolder() {
  const folder = tempFolder();
  const logOf = (id) => join(folder, `${id}.log`);
  return {
    serve: (like) => startServing(fixture("task-server.js", folder, like ? new URL(like.url).port : "0")),
    release: (id) => writeFileSync(join(folder, id), ""),
    events: (id) => (existsSync(logOf(id)) ? readFileSync(logOf(id), "utf8").trim().split("\n") : []),
  };
}

function tasksAt({ url }) {
  const send = (method, params) => modernRequest(url, method, params, { capabilities });
  const get = async (taskId) => (await send("tasks/get", { taskId })).result;
  return {
    send,
    start: async (name, args) => (await send("tools/call", { name, arguments: args })).result.taskId,
    reaches: (taskId, state) => expect.poll(() => get(taskId)).toMatchObject(state),
  };
}

const completed = (text) => ({ status: "completed", result: { content: [{ text }] } });

async function kill(running, signal = "SIGKILL") {
  running.child.kill(signal);
  await running.exited;
}

test("a task reports, asks, completes, fails and is cancelled", async () => {
  const { serve, release, events } = taskFolder();
  const server = await serve();
  const { send, start, reaches } = tasksAt(server);

  const taskId = await start("write", { id: "a", asks: true });
  await reaches(taskId, { status: "input_required", inputRequests: { who: { method: "elicitation/create" } } });
  await send("tasks/update", { taskId, inputResponses: ADA });
  await reaches(taskId, { status: "working", statusMessage: "half way" });
  release("a");
  await reaches(taskId, completed("a done for Ada"));
  await send("tasks/cancel", { taskId });
  await reaches(taskId, completed("a done for Ada"));

  await reaches(await start("write", { id: "b", throws: "ToolError" }), {
    status: "completed",
    result: { isError: true, content: [{ text: "No stock." }] },
  });
  await reaches(await start("write", { id: "c", throws: "Error" }), {
    status: "failed",
    error: { code: -32603, message: expect.not.stringContaining("secret") },
  });

  const unwanted = await start("write", { id: "d" });
  await send("tasks/cancel", { taskId: unwanted });
  await reaches(unwanted, { status: "cancelled" });
  expect(events("d")).toEqual(["run", "abort"]);
  expect((await send("tasks/get", { taskId: "made-up" })).error.code).toBe(-32602);

  const strict = { name: "strict", arguments: { id: "a", asks: true } };
  expect((await modernRequest(server.url, "tools/call", strict)).error.code).toBe(-32021);
  const { requestState } = (await send("tools/call", strict)).result;
  const started = await send("tools/call", { ...strict, requestState, inputResponses: ADA });
  await reaches(started.result.taskId, completed("a done for Ada"));
  const plain = await modernRequest(server.url, "tools/call", { name: "read", arguments: { id: "a" } });
  expect(textOf(plain.result)).toBe("a done for nobody");
});

test("after SIGKILL a read runs again, a write is unknown, a finished task stays, and mesh.call waits it out", async () => {
  const { serve, release, events } = taskFolder();
  const server = await serve();
  const { send, start, reaches } = tasksAt(server);
  const mesh = await openMesh({ servers: { kit: { url: server.url } } });
  release("finished");
  const finished = await start("write", { id: "finished" });
  const read = await start("read", { id: "read", asks: true });
  const write = await start("write", { id: "write" });
  await reaches(read, { status: "input_required" });
  await send("tasks/update", { taskId: read, inputResponses: ADA });
  await reaches(finished, { status: "completed" });
  const polled = new Set();
  const follow = (name, id) => mesh.call(name, { id }, { onProgress: () => polled.add(id) }).catch((error) => error);
  const followed = Promise.all([follow("kit_read", "followed-read"), follow("kit_write", "followed-write")]);
  await expect.poll(() => polled.size).toBe(2);

  await kill(server);
  for (const id of ["read", "write", "followed-read", "followed-write"]) release(id);
  await serve(server);

  await reaches(finished, completed("finished done for nobody"));
  await reaches(read, completed("read done for Ada"));
  await reaches(write, { status: "failed", error: { data: { "capmesh/fault": { code: "outcome_unknown" } } } });
  expect(await followed).toMatchObject([
    { content: [{ text: "followed-read done for nobody" }] },
    { code: "outcome_unknown", delivery: "unknown" },
  ]);
  const runs = ["finished", "read", "write", "followed-write"].map(
    (id) => events(id).filter((e) => e === "run").length,
  );
  expect(runs).toEqual([1, 2, 1, 1]);
});

test("two processes on one state answer for each other, and one takes over from the other", async () => {
  const { serve, release, events } = taskFolder();
  const servers = await Promise.all([serve(), serve()]);
  const [first, second] = servers.map(tasksAt);

  const asking = await first.start("write", { id: "asking", asks: true });
  const unwanted = await first.start("write", { id: "unwanted" });
  const moving = await first.start("read", { id: "moving" });
  await second.reaches(asking, { status: "input_required" });
  await second.send("tasks/update", { taskId: asking, inputResponses: ADA });
  await second.send("tasks/cancel", { taskId: unwanted });
  release("asking");
  await second.reaches(asking, completed("asking done for Ada"));
  await expect.poll(() => events("unwanted")).toEqual(["run", "abort"]);
  expect(events("moving")).toEqual(["run"]);

  await kill(servers[0], "SIGTERM");
  release("moving");
  await second.reaches(moving, completed("moving done for nobody"));
});

test("the gateway relays a task under a sealed id that outlives it, and follows it for a legacy client", async () => {
  const { serve, release, events } = taskFolder();
  const server = await serve();
  const gateway = await startGateway({ servers: { kit: { url: server.url } } });
  const taskId = await tasksAt(gateway).start("kit_write", { id: "a", asks: true });
  const own = await tasksAt(server).start("read", { id: "own" });

  await kill(gateway);
  const restarted = await startGateway(undefined, { file: gateway.file });
  const { send, reaches } = tasksAt(restarted);

  await reaches(taskId, { taskId, status: "input_required" });
  await send("tasks/update", { taskId, inputResponses: ADA });
  release("a");
  await reaches(taskId, completed("a done for Ada"));
  for (const wrong of [own, `x${taskId}`]) expect((await send("tasks/get", { taskId: wrong })).error.code).toBe(-32602);

  const client = await answeringClient(restarted.url, "legacy", "Bob");
  const call = { name: "kit_write", arguments: { id: "b", asks: true } };
  expect(textOf(await client.callTool(call, { onprogress: () => release("b") }))).toBe("b done for Bob");
  expect(events("b").filter((event) => event === "run")).toHaveLength(1);
});

test("mesh.call answers a task's questions, and cancels it when aborted", async () => {
  const { serve, release, events } = taskFolder();
  const mesh = await openMesh({ servers: { kit: { url: (await serve()).url } } }, { answer: answerers("Ada") });
  release("a");
  for (const name of ["kit_write", "kit_strict"])
    expect(textOf(await mesh.call(name, { id: "a", asks: true }))).toBe("a done for Ada");

  const abort = new AbortController();
  const call = mesh.call("kit_read", { id: "b" }, { signal: abort.signal, onProgress: () => abort.abort() });
  await expect(call).rejects.toMatchObject({ code: "cancelled" });
  await expect.poll(() => events("b")).toEqual(["run", "abort"]);
});
