import { describe, expect, test } from "vitest";
import { failureOf, say, statusOf, toolsOf } from "../fixtures/observe.js";
import { closedPort, rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { ERAS } from "../support/clients.js";
import { fixture, tempFolder, writeConfig } from "../support/files.js";
import { asCaller, openMesh } from "../support/mesh.js";
import { start } from "../support/processes.js";

const toolNamed = (name) => ({ tools: [{ name, inputSchema: { type: "object" } }] });

describe("a list is fetched again", () => {
  test.each([
    ["after the server's `ttlMs`", 100, "1h"],
    ["after `cacheTtl`, where the server names no time", undefined, "100ms"],
    ["after `cacheTtl`, where the server's time is 0", 0, "100ms"],
  ])("%s", async (_, ttlMs, cacheTtl) => {
    let name = "old";
    const raw = await rawHttp({ era: "modern", methods: { "tools/list": () => ({ ...toolNamed(name), ttlMs }) } });
    const mesh = await openMesh({ servers: { raw: { url: raw.url, cacheTtl } } });
    expect(toolsOf(mesh)).toEqual(["raw_old"]);

    name = "new";

    await expect.poll(() => toolsOf(mesh)).toEqual(["raw_new"]);
  });

  test("not before its time", async () => {
    const withTtl = (ttlMs) => rawHttp({ era: "modern", methods: { "tools/list": () => ({ tools: [], ttlMs }) } });
    const [long, zero, short] = await Promise.all([3_600_000, 0, 100].map(withTtl));
    const servers = { long: { url: long.url, cacheTtl: "100ms" }, zero: { url: zero.url }, short: { url: short.url } };
    await openMesh({ servers });

    await expect.poll(() => short.seen("tools/list").length).toBeGreaterThan(4);

    expect([long, zero].map((raw) => raw.seen("tools/list").length)).toEqual([1, 1]);
  });
});

test("a slow list of resources does not hold back the tools", async () => {
  const raw = await rawHttp({ capabilities: { resources: {} }, methods: { "resources/list": () => undefined } });

  const mesh = await openMesh({ servers: { raw: { url: raw.url, startTimeout: "1h" } } });

  expect(toolsOf(mesh)).toContain("raw_echo");
});

test("a child that dies while its other lists are fetched is started again", async () => {
  const raw = rawStdio({
    capabilities: { tools: {}, prompts: {} },
    methods: { "prompts/list": ({ sleep }) => sleep(20).then(() => process.exit(1)) },
  });

  const mesh = await openMesh({ servers: { raw: raw.entry } });

  expect(mesh.logs).toContainEqual(expect.objectContaining({ server: "raw", step: "spawn" }));
  await expect.poll(() => raw.pids().length).toBeGreaterThan(1);
});

test("a server that forgets every session at once is down, and does not hold up the start", async () => {
  const http = ({ req, res }) => req.headers["mcp-session-id"] && res.writeHead(404).end();
  const raw = await rawHttp({ http });

  const mesh = await openMesh({ servers: { raw: { url: raw.url, startTimeout: "1h" } } });

  expect(statusOf(mesh)).toMatchObject({ state: "down", cause: expect.stringContaining("404") });
});

test.each(ERAS)("a %s server that goes away keeps its tools, is shown as down, and comes back", async (era) => {
  const raw = await rawHttp({ era });
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });

  await raw.stop();
  await expect.poll(() => statusOf(mesh)).toMatchObject({ state: "down", step: "tcp" });
  expect(await failureOf(mesh.call("raw_echo"))).toMatchObject({ code: "unavailable", delivery: "unsent" });

  await rawHttp({ era, port: raw.port, tools: { added: ({ text }) => text("new") } });
  await expect.poll(() => toolsOf(mesh)).toContain("raw_added");
  expect(statusOf(mesh).state).toBe("up");
});

describe("a `required` server", () => {
  test("that is down fails the start by name, and leaves no child behind", async () => {
    const other = rawStdio();
    const needed = { url: `http://127.0.0.1:${await closedPort()}/mcp`, required: true };

    await expect(openMesh({ servers: { needed, other: other.entry } })).rejects.toThrow(/`needed`.*ECONNREFUSED/);

    expect(other.pids()).toHaveLength(1);
    expect(other.running()).toEqual([]);
  });

  test("that stays silent fails the start after `startTimeout`", async () => {
    const { url } = await rawHttp({ http: () => true });

    const opening = openMesh({ servers: { needed: { url, required: true, startTimeout: "100ms" } } });

    await expect(opening).rejects.toThrow(/`needed`.*not answered in time/);
  });
});

describe("a `lazy` server", () => {
  test("is listed from memory in a second process, starts at its first call, and stops when idle", async () => {
    const raw = rawStdio();
    const config = writeConfig({ servers: { raw: { ...raw.entry, lazy: true, idle: "100ms" } } });
    const first = start(fixture("mesh-script.js", config, "", "close"));
    expect(await first.exited, first.stderr).toBe(0);
    expect(JSON.parse(first.stdout)).toMatchObject({ states: ["idle"], tools: expect.arrayContaining(["raw_echo"]) });

    const mesh = await openMesh(config);
    await mesh.refresh();
    expect(toolsOf(mesh)).toContain("raw_echo");
    expect(statusOf(mesh).state).toBe("idle");
    expect(raw.pids()).toHaveLength(1);

    expect(await say(mesh, "raw_whoami")).toBe(`${raw.pids()[1]} 1`);
    await expect.poll(raw.running).toEqual([]);
    expect(statusOf(mesh).state).toBe("idle");
    expect(await say(mesh, "raw_whoami")).toBe(`${raw.pids()[2]} 1`);
  });

  test.each(["local", "ann"])("has its remembered list corrected when %s wakes it", async (id) => {
    const state = tempFolder();
    const old = await rawHttp();
    const config = { state, servers: { raw: { url: old.url, lazy: true } } };
    await (await openMesh(config)).close();
    await old.stop();
    await rawHttp({ port: old.port, tools: { added: ({ text }) => text("new") } });
    const mesh = await openMesh(config);
    expect(toolsOf(mesh)).not.toContain("raw_added");

    await asCaller(mesh, id).call("raw_whoami");

    await expect.poll(() => toolsOf(mesh)).toContain("raw_added");
  });

  test("that cannot be woken is shown as down, until a call wakes it", async () => {
    const raw = await rawHttp();
    const mesh = await openMesh({ servers: { raw: { url: raw.url, lazy: true } } });
    await expect.poll(() => raw.sessions.size).toBe(0);
    await raw.stop();
    await expect.poll(() => [...raw.sockets].every((socket) => socket.closed)).toBe(true);

    expect(await failureOf(mesh.call("raw_whoami"))).toMatchObject({ delivery: "unsent" });
    expect(statusOf(mesh).state).toBe("down");

    await rawHttp({ port: raw.port });
    await expect.poll(() => say(mesh, "raw_echo", { text: "awake" })).toBe("awake");
    await expect.poll(() => statusOf(mesh).state).toBe("up");
  });
});
