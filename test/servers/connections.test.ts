import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { failureOf } from "../fixtures/observe.js";
import { closedPort, rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { fixture, writeConfig } from "../support/files.js";
import { openMesh } from "../support/mesh.js";
import { start } from "../support/processes.js";

test("calls share a pool of connections that `concurrency` bounds", async () => {
  const sockets = new Set();
  const slow = async ({ req, text }) => {
    sockets.add(req.socket);
    await sleep(2);
    return text("done");
  };
  const raw = await rawHttp({ era: "modern", tools: { slow } });
  const mesh = await openMesh({ servers: { raw: { url: raw.url, concurrency: 4 } } });

  await Promise.all(Array.from({ length: 100 }, (_, index) => mesh.as({ id: `user-${index}` }).call("raw_slow")));

  expect(raw.seen("tools/call")).toHaveLength(100);
  expect(sockets.size).toBeLessThanOrEqual(4);
});

test("the values of variables are in no message, status or log", async () => {
  const secret = "s3cret-value";
  vi.stubEnv("THE_SECRET", secret);
  onTestFinished(() => void vi.unstubAllEnvs());
  const echoing = await rawHttp({
    tools: { fail: ({ req }) => Promise.reject({ message: `Bad key in ${req.url}`, data: { urls: [req.url] } }) },
  });
  const refusing = await rawHttp({ http: ({ req, res }) => res.writeHead(400).end(req.headers["x-id"]) });
  const crashing = rawStdio({ start: () => console.error(`Cannot use ${process.env.ID}`) ?? process.exit(1) });
  const mesh = await openMesh({
    servers: {
      echoing: { url: `${echoing.url}?key=\${THE_SECRET}` },
      refusing: { url: refusing.url, headers: { "x-id": "${THE_SECRET}" } },
      crashing: { ...crashing.entry, env: { ID: "${THE_SECRET}" } },
      missing: { command: "no-such-${THE_SECRET}" },
    },
  });

  const failures = await Promise.all(mesh.status().map(({ name }) => failureOf(mesh.call(`${name}_fail`))));

  expect(failures[0].error).toMatchObject({ message: "Bad key in /mcp?key=***", data: { urls: ["/mcp?key=***"] } });
  expect(mesh.status().slice(1)).toMatchObject([
    { detail: "It said: ***" },
    { detail: expect.stringContaining("Cannot use ***") },
    { cause: expect.stringContaining("no-such-***") },
  ]);
  expect(inspect([failures, mesh.status(), mesh.logs], { depth: null })).not.toContain(secret);
});

test("a script that closes its mesh exits by itself, whatever state the servers are in", async () => {
  const child = rawStdio();
  const mute = rawStdio({ start: () => new Promise(() => setInterval(() => {}, 1000)) });
  const urlOf = async (script) => ({ url: (await rawHttp(script)).url });
  const config = writeConfig({
    servers: {
      child: child.entry,
      legacy: await urlOf(),
      modern: await urlOf({ era: "modern" }),
      slowLists: await urlOf({ capabilities: { prompts: {} }, methods: { "prompts/list": () => undefined } }),
      silent: { ...(await urlOf({ http: () => true })), startTimeout: "100ms" },
      mute: { ...mute.entry, startTimeout: "100ms" },
      closed: { url: `http://127.0.0.1:${await closedPort()}/mcp` },
      missing: { command: "no-such-command" },
    },
  });

  const script = start(fixture("mesh-script.js", config, "legacy_echo", "close"));

  expect(await script.exited, script.stderr).toBe(0);
  expect(JSON.parse(script.stdout)).toMatchObject({
    states: ["up", "up", "up", "up", "starting", "starting", "down", "down"],
    timers: 0,
  });
  expect([...child.running(), ...mute.running()]).toEqual([]);
});

test("a call after the close starts nothing", async () => {
  const raw = rawStdio();
  const mesh = await openMesh({ servers: { raw: raw.entry } });
  await mesh.close();

  expect(await failureOf(mesh.as({ id: "ann" }).call("raw_echo"))).toMatchObject({ delivery: "unsent" });
  expect(raw.pids()).toHaveLength(1);
});

test("a child's question goes to the tool that is known to ask, not to the one that was called last", async () => {
  const raw = rawStdio({
    tools: {
      interview: ({ session, send }) => {
        const params = { message: "Well?", requestedSchema: { type: "object", properties: {} } };
        session.askNext = () => send({ id: ++session.visits, method: "elicitation/create", params });
        session.askNext();
      },
      bystander: ({ session }) => session.askNext(),
    },
  });
  const asked = [];
  const elicitation = (_, { name }) => asked.push(name) && { action: "decline" };
  const mesh = await openMesh({ servers: { raw: raw.entry } }, { answer: { elicitation } });
  const running = [failureOf(mesh.call("raw_interview"))];
  await expect.poll(() => asked).toHaveLength(1);

  running.push(failureOf(mesh.call("raw_bystander")));

  await expect.poll(() => asked).toEqual(["raw_interview", "raw_interview"]);
  await mesh.close();
  await Promise.all(running);
});
