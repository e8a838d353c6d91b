import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { answerers, answeringClient } from "../support/answering.js";
import { ERAS, modernRequest } from "../support/clients.js";
import { writeConfig } from "../support/files.js";
import { openMesh, textOf } from "../support/mesh.js";
import { capmesh, startGateway } from "../support/processes.js";
import { faultOf, kill, openStage, times } from "./stage.js";

const keyed = (key) => ({ "capmesh/idempotencyKey": key });

async function writeThrough({ url }, args, key) {
  const { result } = await modernRequest(url, "tools/call", { name: "s_write", arguments: args, _meta: keyed(key) });
  return result;
}

async function twoGateways(stage, { url }, ledger = {}) {
  const file = writeConfig({ servers: { s: { url } }, ledger }, stage.folder);
  return times(2, () => startGateway(undefined, { file }));
}

describe("two gateways that share their state", () => {
  test("give 100 concurrent calls with one key the result of one effect", async () => {
    const stage = openStage();
    const gateways = await twoGateways(stage, await stage.plain());
    const calls = times(100, (index) => writeThrough(gateways[index % 2], { id: "1", until: "go" }, "k"));
    await expect.poll(() => stage.effects("1")).not.toEqual([]);
    stage.open("go");
    expect([...new Set((await calls).map(textOf))]).toEqual([expect.stringMatching(/^a /)]);
    expect(stage.effects("1")).toHaveLength(1);
  });

  test.each([
    ["plain", "k", /may or may not have taken effect/],
    ["plain", undefined, /may or may not have taken effect/],
    ["kit", "k", /^a /],
  ])("have one effect at a %s server when one is killed mid-call, with the key %s", async (kind, key, expected) => {
    const stage = openStage();
    const server = await stage[kind]("a", { ledger: { grace: "1m" } });
    const [first, second] = await twoGateways(stage, server, { lease: "1s" });
    const lost = writeThrough(first, { id: "1", until: "go" }, key).catch(() => {});
    await expect.poll(() => stage.effects("1")).toHaveLength(1);
    await Promise.all([kill(first), lost]);
    stage.open("go");
    expect(textOf(await writeThrough(second, { id: "1", until: "go" }, key))).toMatch(expected);
    expect(stage.effects("1")).toHaveLength(1);
  });
});

test("a keyed write that asks a question finishes, for clients of both eras and in the library", async () => {
  const stage = openStage();
  const config = { servers: { s: { url: (await stage.kit()).url } } };
  const { url } = await startGateway(config);
  for (const era of ERAS) {
    const client = await answeringClient(url, era);
    const call = () => client.callTool({ name: "s_write", arguments: { id: era, asks: true }, _meta: keyed(era) });
    const receipt = textOf(await call());
    expect(receipt).toMatch(/^Ada /);
    expect(textOf(await call())).toBe(receipt);
    expect([client.asked.length, stage.effects(era).length]).toEqual([1, 1]);
  }
  const mesh = await openMesh(config, { answer: answerers("Bo") });
  expect(textOf(await mesh.call("s_write", { id: "1", asks: true }, { key: "k" }))).toMatch(/^Bo /);
  expect(stage.effects("1")).toHaveLength(1);
});

test("a write that a kit refuses with `nothingHappened` is tried again, and its key stays free", async () => {
  const stage = openStage();
  const mesh = await openMesh({ servers: { s: { url: (await stage.kit()).url } } });
  const write = () => mesh.call("s_write", { id: "1", refusals: 4 }, { key: "k" });
  expect(await faultOf(write())).toMatchObject({ delivery: "unsent", message: expect.stringContaining("Not now.") });
  expect(textOf(await write())).toMatch(/^kit /);
  expect([stage.arrivals("1").length, stage.effects("1").length]).toEqual([5, 1]);
});

test("a key belongs to one caller and one set of arguments, and writes with no key are each their own", async () => {
  const stage = openStage();
  const mesh = await openMesh({ servers: { s: { url: (await stage.kit()).url } } });
  const [ann, bob] = [mesh.as({ id: "ann" }), mesh.as({ id: "bob" })];
  const anns = await ann.call("s_write", { id: "1", x: 1 }, { key: "k" });
  expect(await bob.call("s_write", { id: "1", x: 1 }, { key: "k" })).not.toEqual(anns);
  expect(await ann.call("s_write", { x: 1, id: "1" }, { key: "k" })).toEqual(anns);
  expect((await faultOf(ann.call("s_write", { id: "1", x: 2 }, { key: "k" }))).code).toBe("key_conflict");
  expect(stage.effects("1")).toHaveLength(2);
  await times(2, () => ann.call("s_write", { id: "2" }));
  expect(stage.effects("2")).toHaveLength(2);
});

test("a key whose result has been dropped never runs again", async () => {
  const stage = openStage();
  const { url } = await stage.plain();
  const mesh = await openMesh({
    servers: { s: { url } },
    state: join(stage.folder, "state"),
    ledger: { retain: "1ms" },
  });
  const write = () => mesh.call("s_write", { id: "1" }, { key: "k" }).catch((error) => error);
  await write();
  // A process sweeps the state soon after it has opened it.
  await openMesh({ servers: {}, state: join(stage.folder, "state") });
  await expect.poll(write).toMatchObject({ code: "key_conflict", delivery: "answered" });
  expect(stage.effects("1")).toHaveLength(1);
});

test("a person lists, settles and releases unknown outcomes beside a running mesh", async () => {
  const stage = openStage();
  const file = writeConfig({ servers: { s: { url: (await stage.plain()).url } } }, stage.folder);
  const review = (...args) => capmesh(["review", ...args, "--config", file]);
  const mesh = await openMesh(file);
  const write = (id) => mesh.call("s_write", { id, drop: true }, { key: id });
  await faultOf(write("1"));
  const { message } = await faultOf(write("2"));

  const [first, second] = JSON.parse((await review("list", "--json")).stdout);
  expect(first).toMatchObject({ capability: "s_write", key: "1", arguments: { id: "1" } });
  expect(message).toContain(second.id);
  const decisions = await Promise.all([
    review("settle", first.id, "--result", '{"paid":true}'),
    review("release", second.id),
  ]);
  expect(decisions).toMatchObject([{ code: 0 }, { code: 0 }]);
  const [listed, again] = await Promise.all([review("list"), review("release", first.id)]);
  expect(listed.stdout).toBe("Nothing waits for review.\n");
  expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining("not unknown") });

  expect((await write("1")).structuredContent).toEqual({ paid: true });
  await faultOf(write("2"));
  expect([stage.effects("1").length, stage.effects("2").length]).toEqual([1, 2]);
});
