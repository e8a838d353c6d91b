import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { faultOf } from "../reliability/stage.js";
import { modernRequest } from "../support/clients.js";
import { writeConfig } from "../support/files.js";
import { CLI, startGateway, startServing } from "../support/processes.js";
import { openBank } from "./stage.js";

const REFUSED = { code: "unavailable", delivery: "unsent", message: expect.stringContaining("audit") };
const isServed = (call) =>
  call.then(
    () => true,
    () => false,
  );

async function fill(mesh) {
  for (let calls = 0; calls < 100; calls++) if (!(await isServed(mesh.call("echo")))) return;
  expect.unreachable("The audit never filled");
}

test("a full store refuses calls before they take effect, and a restart with more room serves them", async () => {
  const bank = await openBank({ audit: { maxSize: "4KiB" } });
  const mesh = await bank.mesh();
  const running = {};
  bank.gate = new Promise((resolve) => Object.assign(running, { resolve }));
  const early = mesh.call("pay", { id: "early" });
  await expect.poll(() => bank.effects).toHaveLength(1);
  await fill(mesh);

  expect(await faultOf(mesh.call("pay", { id: 1 }, { key: "k" }))).toMatchObject(REFUSED);
  expect(await faultOf(mesh.call("put", { id: 2 }))).toMatchObject(REFUSED);
  expect(bank.effects).toEqual([{ id: "early" }]);
  running.resolve();
  await early;
  expect(bank.records().at(-1)).toMatchObject({ kind: "call", tool_name: "pay", status: "ok" });
  expect(await mesh.review.list()).toEqual([]);
  expect(await mesh.metrics()).toMatch(/^capmesh_audit_room_bytes 0$[\s\S]*^capmesh_audit_refusals_total 3$/m);
  expect(mesh.logs.filter(({ level }) => level === "error")).toMatchObject([
    { message: expect.stringContaining("maxSize") },
  ]);
  await mesh.close();
  expect(bank.records().at(-1)).toMatchObject({ kind: "gap", refused_calls: 3 });

  await (await bank.mesh({ audit: { maxSize: "1MiB" } })).call("pay", { id: 1 }, { key: "k" });
  expect(bank.effects).toEqual([{ id: "early" }, { id: 1 }]);
  expect(await bank.verify()).toMatchObject({ code: 0, writers: 2 });
});

test("a gateway refuses writes once another process has filled the store, and resumes when files are moved away", async () => {
  const bank = await openBank({ audit: { maxSize: "8KiB" } });
  const { url } = await startGateway(bank.config);
  const faultOfCall = async (name) =>
    (await modernRequest(url, "tools/call", { name })).result._meta?.["capmesh/fault"];
  expect(await faultOfCall("echo")).toBeUndefined();
  await fill(await bank.mesh());
  await expect.poll(() => faultOfCall("echo"), { interval: 300 }).toBeDefined();
  expect(await faultOfCall("pay")).toMatchObject({ code: "unavailable", delivery: "unsent" });
  expect(bank.effects).toEqual([]);

  for (const segment of bank.segments()) rmSync(segment);
  await expect.poll(() => faultOfCall("pay")).toBeUndefined();
  expect(bank.effects).toHaveLength(1);
  expect(bank.records()[0]).toMatchObject({ kind: "gap", seq: 1 });
  expect(bank.records().slice(-2)).toMatchObject([{ kind: "dispatch" }, { kind: "call", status: "ok" }]);
});

test("a store that cannot be written refuses writes until it can", async () => {
  const bank = await openBank();
  const mesh = await bank.mesh();
  const obstacle = join(bank.state, "audit.capmesh");
  writeFileSync(obstacle, "");
  expect(await faultOf(mesh.call("pay"))).toMatchObject(REFUSED);
  expect(bank.effects).toEqual([]);
  rmSync(obstacle);
  await mesh.call("pay");
  expect(await bank.verify()).toMatchObject({ code: 0, records: 3 });
});

test("a write to the file that breaks off leaves no half record", async () => {
  const bank = await openBank({ audit: { payloads: true } });
  const serve = [process.execPath, CLI, "serve", "--port", "0", "--config", writeConfig(bank.config)];
  // The limit on a file's size stands in for a full disk.
  const { url } = await startServing({ command: "sh", args: ["-c", 'ulimit -f 1024 && exec "$@"', "sh", ...serve] });
  const params = { name: "echo", arguments: { text: "x".repeat(20_000) } };
  let served = 0;
  while (served < 100 && !(await modernRequest(url, "tools/call", params)).result.isError) served++;
  expect(served).toBeLessThan(100);
  expect(readFileSync(bank.segments()[0], "utf8").at(-1)).toBe("\n");
  expect(await bank.verify()).toMatchObject({ code: 0, records: served });
});

test("an approval outlasts a refusal by a full store", async () => {
  const callers = { clerk: { allow: ["*"], approve: ["pay"] } };
  const bank = await openBank({ callers, audit: { maxSize: "4KiB" } });
  const pay = (mesh) => mesh.as({ id: "ann", role: "clerk" }).call("pay");
  const mesh = await bank.mesh();
  await faultOf(pay(mesh));
  await fill(mesh);
  await mesh.review.approve((await mesh.review.list())[0].id, "bo");
  expect(bank.records().at(-1)).toMatchObject({ kind: "approval", by: "bo" });
  expect(await faultOf(pay(mesh))).toMatchObject(REFUSED);
  await pay(await bank.mesh({ audit: {} }));
  expect(bank.effects).toHaveLength(1);
});

test("a warning comes while there is still room", async () => {
  const mesh = await (await openBank({ audit: { maxSize: "16KiB" } })).mesh();
  const room = async () => Number(/^capmesh_audit_room_bytes (\d+)/m.exec(await mesh.metrics())[1]);
  while ((await room()) > 3000) await mesh.call("echo");
  await expect
    .poll(() => mesh.logs)
    .toContainEqual({ level: "warn", message: expect.stringMatching(/KB of room left/) });
  await mesh.call("echo");
});

test("retention makes room, and what remains verifies, against older checkpoints too", async () => {
  const bank = await openBank();
  const earlier = await bank.mesh();
  await earlier.call("note.get");
  await earlier.close();
  const signed = (await bank.audit("checkpoint")).stdout;

  const checkpoints = bank.save("checkpoints.jsonl", signed);
  const mesh = await bank.mesh({ audit: { maxSize: "6KiB", retain: "1500ms", checkpoints } });
  await fill(mesh);
  await expect.poll(() => isServed(mesh.call("pay")), { interval: 200 }).toBe(true);
  await expect.poll(() => mesh.audit({ tool: "echo" })).toEqual([]);
  await mesh.close();

  expect(bank.records()[0].seq).toBeGreaterThan(1);
  expect(bank.records().map(({ tool_name }) => tool_name)).not.toContain("note.get");
  expect(readFileSync(checkpoints, "utf8")).not.toBe(signed);
  const file = bank.save("export.jsonl", (await bank.audit("export")).stdout);
  for (const verdict of await Promise.all([bank.verify(), bank.verify(file, "--checkpoint", checkpoints)])) {
    expect(verdict).toMatchObject({ code: 0, writers: 1, removedBefore: expect.any(String) });
  }
});
