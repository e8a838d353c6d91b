import { describe, expect, test } from "vitest";
import { ERAS } from "../support/clients.js";
import { openMesh, textOf } from "../support/mesh.js";
import { kill, openStage, replicasOf, times } from "./stage.js";

const whoAnswers = async (mesh, args = {}) => textOf(await mesh.call("s_read", args));
const whoAnswer = async (mesh, count = 40) => [...new Set(await times(count, () => whoAnswers(mesh)))].sort();

async function twoReplicas(era, settings = {}) {
  const stage = openStage();
  const [a, b] = await Promise.all(["a", "b"].map((name) => stage.plain(name, { era })));
  const mesh = await openMesh({ servers: { s: { urls: [a.url, b.url], ...settings } } });
  return { stage, mesh, servers: { a, b } };
}

const other = (name) => (name === "a" ? "b" : "a");

describe.each(ERAS)("two %s replicas", (era) => {
  test("no read fails when the one that holds it is killed, and that one is used again when it is back", async () => {
    const { stage, mesh, servers } = await twoReplicas(era, { share: "all" });
    const reads = times(20, () => whoAnswers(mesh, { id: "1", until: "go" }));
    await expect.poll(() => stage.arrivals("1").length).toBeGreaterThanOrEqual(20);
    const [victim] = stage.arrivals("1");
    await kill(servers[victim]);
    stage.open("go");
    expect(new Set(await reads)).toEqual(new Set([other(victim)]));
    await servers[victim].restart();
    await expect.poll(() => whoAnswer(mesh)).toEqual(["a", "b"]);
  });

  test("reads go round one that is frozen, and to it again when it thaws", async () => {
    const { mesh, servers } = await twoReplicas(era);
    const victim = await whoAnswers(mesh);
    servers[victim].child.kill("SIGSTOP");
    expect(await whoAnswer(mesh)).toEqual([other(victim)]);
    servers[victim].child.kill("SIGCONT");
    await expect.poll(() => whoAnswer(mesh)).toContain(victim);
  });

  test("a write that waits at a frozen one is neither aborted nor sent elsewhere", async () => {
    const { stage, mesh, servers } = await twoReplicas(era);
    const write = mesh.call("s_write", { id: "1", until: "go" });
    await expect.poll(() => stage.effects("1")).toHaveLength(1);
    const [holder] = stage.effects("1");
    servers[holder].child.kill("SIGSTOP");
    await expect.poll(() => replicasOf(mesh).find(({ running }) => running > 0).isSuspect).toBe(true);
    servers[holder].child.kill("SIGCONT");
    stage.open("go");
    expect(textOf(await write)).toMatch(new RegExp(`^${holder} `));
    expect(stage.arrivals("1")).toEqual([holder]);
  });

  test("a write goes to the other when one is dead before it is sent", async () => {
    const { stage, mesh, servers } = await twoReplicas(era);
    const victim = await whoAnswers(mesh);
    await kill(servers[victim]);
    await times(10, (id) => mesh.call("s_write", { id: `${id}` }));
    expect(await times(10, stage.effects)).toEqual(Array(10).fill([other(victim)]));
  });
});

describe("a legacy session", () => {
  test("stays on its replica, each caller's on its own, and moves for good when that dies", async () => {
    const { mesh, servers } = await twoReplicas("legacy");
    const callers = await times(32, (id) => mesh.as({ id: `user${id}` }));
    const homes = [];
    for (const caller of callers) homes.push(await whoAnswers(caller, { open: `page ${homes.length}` }));
    expect(new Set(homes)).toEqual(new Set(["a", "b"]));
    for (const [index, caller] of callers.entries())
      expect(await times(5, () => whoAnswers(caller, { showPage: true }))).toEqual(Array(5).fill(`page ${index}`));

    const moved = callers[homes.indexOf("a")];
    await kill(servers.a);
    expect(await whoAnswer(moved, 5)).toEqual(["b"]);
    await servers.a.restart();
    await expect.poll(() => replicasOf(mesh)[0]).toMatchObject({ state: "up", isSuspect: false });
    expect(await whoAnswer(moved, 20)).toEqual(["b"]);
  });

  test("spreads with `share: all`", async () => {
    const { mesh } = await twoReplicas("legacy", { share: "all" });
    expect(await whoAnswer(mesh)).toEqual(["a", "b"]);
  });
});

describe("strategies", () => {
  async function threeServers(settings) {
    const stage = openStage();
    const [a, b, c] = await Promise.all(["a", "b", "c"].map((name) => stage.plain(name)));
    const servers = {
      a: { url: a.url, weight: 0 },
      b: { url: b.url, weight: 1, tags: ["cheap"] },
      c: { url: c.url, weight: 4, tags: ["gpu"] },
    };
    const mesh = await openMesh({ servers, defaults: { namespace: "s" }, capabilities: { s_read: settings } });
    return { mesh, servers: { a, b, c } };
  }

  test.each([
    ["the default", {}, "a", "b"],
    ["first", { strategy: "first" }, "a", "b"],
    ["tags", { strategy: "tags", prefer: ["gpu", "cheap"] }, "c", "b"],
    ["a function", { strategy: ({ tags, weight }) => (tags.includes("cheap") ? -1 : weight) }, "b", "a"],
  ])("%s takes its best provider, and the next when that dies", async (_, settings, best, next) => {
    const { mesh, servers } = await threeServers(settings);
    expect(await whoAnswer(mesh, 10)).toEqual([best]);
    await kill(servers[best]);
    expect(await whoAnswer(mesh, 10)).toEqual([next]);
  });

  test("balanced spreads over servers", async () => {
    const { mesh } = await threeServers({ strategy: "balanced" });
    expect(await whoAnswer(mesh)).toEqual(["a", "b", "c"]);
  });

  test("weighted follows the weights", async () => {
    const { mesh } = await threeServers({ strategy: "weighted" });
    const counts = { a: 0, b: 0, c: 0 };
    for (let call = 0; call < 150; call++) counts[await whoAnswers(mesh)]++;
    expect(counts.a).toBe(0);
    expect(counts.b).toBeGreaterThan(0);
    expect(counts.c).toBeGreaterThan(counts.b);
  });
});

test("a provider that cannot stand in is left out, with the difference", async () => {
  const stage = openStage();
  const read = (inputSchema) => ({ tools: [{ name: "read", inputSchema, annotations: { readOnlyHint: true } }] });
  stage.script("b", read({ type: "object", properties: { id: { type: "number" } } }));
  stage.script("c", read({ type: "object", properties: { id: { type: "string" }, page: { type: "number" } } }));
  const [a, b, c] = await Promise.all(["a", "b", "c"].map((name) => stage.plain(name)));
  const mesh = await openMesh({ servers: { s: { urls: [a.url, b.url, c.url] } } });
  expect(await whoAnswer(mesh)).toEqual(["a", "c"]);
  const difference = expect.stringContaining('`id` has `type` "number", not "string"');
  expect(replicasOf(mesh).map(({ leftOut }) => leftOut)).toMatchObject([[], [{ reason: difference }], []]);
  expect(mesh.logs).toContainEqual(expect.objectContaining({ level: "warn", message: difference }));
});
