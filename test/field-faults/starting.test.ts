import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { failureOf, say, statusOf } from "../fixtures/observe.js";
import { closedPort, rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { tempFolder } from "../support/files.js";
import { openMesh } from "../support/mesh.js";

test("a wrong command and a closed port cost only themselves, and join when they come up", async () => {
  const command = join(tempFolder(), "not-yet");
  const port = await closedPort();
  const mesh = await openMesh({
    servers: {
      typo: { ...rawStdio().entry, command },
      closed: { url: `http://127.0.0.1:${port}/mcp` },
      raw: rawStdio().entry,
    },
  });

  expect(await say(mesh, "raw_echo", { text: "fine" })).toBe("fine");
  expect(mesh.status()).toMatchObject([
    { state: "down", step: "spawn", cause: expect.stringContaining("was not found") },
    { state: "down", step: "tcp", cause: expect.stringContaining("ECONNREFUSED") },
    { state: "up", cause: undefined },
  ]);
  expect(await failureOf(mesh.call("closed_echo"))).toMatchObject({ code: "unavailable", delivery: "unsent" });

  symlinkSync(process.execPath, command);
  await rawHttp({ port });
  await expect.poll(() => mesh.status().map(({ state }) => state)).toEqual(["up", "up", "up"]);
  expect(await say(mesh, "typo_echo", { text: "a" })).toBe("a");
  expect(await say(mesh, "closed_echo", { text: "b" })).toBe("b");
  const warned = mesh.logs.filter(({ level }) => level === "warn").map(({ server }) => server);
  expect(warned.sort()).toEqual(["closed", "typo"]);
});

test("the start names a silent server and a slow one without waiting for them, and the slow one joins", async () => {
  const cwd = tempFolder();
  const silent = await rawHttp({ http: () => true });
  const slow = rawStdio({
    start: async ({ existsSync, sleep }) => {
      while (!existsSync("warm")) await sleep(10);
    },
  });
  const mesh = await openMesh({
    defaults: { startTimeout: "200ms" },
    servers: { silent: { url: silent.url }, slow: { ...slow.entry, cwd } },
  });

  expect(mesh.status().map(({ state }) => state)).toEqual(["starting", "starting"]);
  expect(mesh.logs.map(({ message }) => message)).toEqual([
    expect.stringContaining("`silent` has not answered"),
    expect.stringContaining("`slow` has not answered"),
  ]);
  await expect.poll(slow.running).toHaveLength(1);
  writeFileSync(join(cwd, "warm"), "");
  await expect.poll(() => statusOf(mesh, "slow").state).toBe("up");
  expect(await say(mesh, "slow_whoami")).toBe(`${slow.pids()[0]} 1`);
});

test("`env` lies over a small base, and not over our other secrets", async () => {
  vi.stubEnv("OTHER_SECRET", "not for this child");
  onTestFinished(() => void vi.unstubAllEnvs());
  const raw = rawStdio({ tools: { env: ({ text }) => text(JSON.stringify(process.env)) } });
  const mesh = await openMesh({ servers: { raw: { ...raw.entry, env: { ONE: "1" } } } });

  const env = JSON.parse(await say(mesh, "raw_env"));

  expect(env).toMatchObject({ ONE: "1", PATH: process.env.PATH });
  expect(env).not.toHaveProperty("OTHER_SECRET");
});

test("a command that is not found is named, with the PATH that was searched", async () => {
  const PATH = tempFolder();
  const mesh = await openMesh({ servers: { raw: { command: "no-such-launcher", env: { PATH } } } });

  expect(statusOf(mesh)).toMatchObject({
    cause: expect.stringContaining("`no-such-launcher`"),
    detail: `PATH is ${PATH}`,
  });
});

test.each([
  ["exits on", () => process.exit(1)],
  ["ignores", () => undefined],
  ["is wedged by", () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000)],
])("a legacy child that %s the modern probe is greeted with initialize, and not probed again", async (_, probed) => {
  const raw = rawStdio({ methods: { "server/discover": probed } });
  const config = { state: tempFolder(), servers: { raw: { ...raw.entry, startTimeout: "40s" } } };

  for (const run of ["first", "second"]) {
    const mesh = await openMesh(config);
    expect(await say(mesh, "raw_echo", { text: run })).toBe(run);
    await mesh.close();
    expect(raw.running()).toEqual([]);
  }

  expect(raw.seen("server/discover")).toHaveLength(1);
});
