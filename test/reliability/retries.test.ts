import { expect, test } from "vitest";
import { openMesh, textOf } from "../support/mesh.js";
import { faultOf, kill, openStage, replicasOf, times } from "./stage.js";

async function oneServer(settings = {}) {
  const stage = openStage();
  const server = await stage.plain();
  return { stage, server, mesh: await openMesh({ servers: { s: { url: server.url, ...settings } } }) };
}

test("a read is tried three times, and a write that may have arrived once", async () => {
  const { stage, mesh } = await oneServer();
  stage.script("a", { refusal: { status: 500, times: 2 } });
  expect(textOf(await mesh.call("s_read", { id: "read" }))).toBe("a");
  expect(stage.arrivals("read")).toHaveLength(3);
  expect(await faultOf(mesh.call("s_write", { id: "write" }))).toMatchObject({ code: "outcome_unknown" });
  expect(stage.arrivals("write")).toHaveLength(1);
});

test("a short Retry-After is waited out, for a write too, and a long one is passed on", async () => {
  const { stage, mesh } = await oneServer();
  stage.script("a", { refusal: { status: 429, headers: { "retry-after": "1" }, times: 1 } });
  const startedAt = performance.now();
  await mesh.call("s_write", { id: "1" });
  expect(performance.now() - startedAt).toBeGreaterThanOrEqual(1000);
  expect([stage.arrivals("1"), stage.effects("1")]).toEqual([["a", "a"], ["a"]]);

  stage.script("a", { refusal: { status: 429, headers: { "retry-after": "3600" } } });
  expect(await faultOf(mesh.call("s_write", { id: "2" }))).toMatchObject({
    delivery: "unsent",
    retryAfterMs: 3_600_000,
  });
  expect(stage.arrivals("2")).toHaveLength(1);
});

test("the breaker opens after five faults, keeps calls from the server, and closes when that is well", async () => {
  const { stage, mesh } = await oneServer({ attempts: 1 });
  const breaker = () => replicasOf(mesh)[0].breaker;
  stage.script("a", { refusal: { status: 503 } });
  for (let faults = 0; faults < 5; faults++) {
    expect(breaker()).toBe("closed");
    await faultOf(mesh.call("s_read", { id: "1" }));
  }
  expect(breaker()).toBe("open");
  const refused = await faultOf(mesh.call("s_write", { id: "2" }));
  expect(refused).toMatchObject({
    code: "unavailable",
    delivery: "unsent",
    message: expect.stringContaining("breaker"),
  });
  expect(stage.arrivals("2")).toEqual([]);

  stage.script("a", {});
  await expect.poll(() => mesh.call("s_read").then(textOf)).toBe("a");
  expect(breaker()).toBe("closed");
});

test("a tool's own errors and a caller's cancels are neither retried nor held against the server", async () => {
  const { stage, mesh } = await oneServer();
  const controller = new AbortController();
  const calls = times(6, () =>
    faultOf(mesh.call("s_read", { id: "1", until: "never" }, { signal: controller.signal })),
  );
  await expect.poll(() => stage.arrivals("1")).toHaveLength(6);
  controller.abort();
  expect(await calls).toMatchObject(Array(6).fill({ code: "cancelled" }));
  expect(replicasOf(mesh)[0].breaker).toBe("closed");

  stage.script("a", { result: { isError: true, content: [] } });
  await times(6, () => mesh.call("s_read", { id: "2" }));
  expect(stage.arrivals("2")).toHaveLength(6);
  expect(replicasOf(mesh)[0].breaker).toBe("closed");
});

test("a slow server's queue is bounded, and it starves no other", async () => {
  const stage = openStage();
  const [a, b] = await Promise.all([stage.plain("a"), stage.plain("b")]);
  const mesh = await openMesh({ servers: { slow: { url: a.url, concurrency: 2, queue: 3 }, quick: { url: b.url } } });
  const admitted = times(5, () => mesh.call("slow_read", { id: "1", until: "go" }));
  await expect.poll(() => stage.arrivals("1")).toHaveLength(2);
  expect(replicasOf(mesh)[0]).toMatchObject({ running: 2, waiting: 3 });
  expect(await faultOf(mesh.call("slow_write", { id: "2" }))).toMatchObject({
    code: "unavailable",
    delivery: "unsent",
  });
  expect(textOf(await mesh.call("quick_read"))).toBe("b");
  stage.open("go");
  await admitted;
  expect(replicasOf(mesh)[0]).toMatchObject({ running: 0, waiting: 0, breaker: "closed" });
  expect(stage.arrivals("2")).toEqual([]);
});

test("when no provider is left, one fault lists every attempt", async () => {
  const stage = openStage();
  const [a, b, c] = await Promise.all(["a", "b", "c"].map((name) => stage.plain(name)));
  const servers = { a: { url: a.url }, b: { url: b.url }, c: { url: c.url } };
  const mesh = await openMesh({ servers, defaults: { namespace: "s" } });
  stage.script("a", { refusal: { status: 502 } });
  stage.script("b", { refusal: { status: 429 } });
  await kill(c);
  const { code, attempts, message } = await faultOf(mesh.call("s_read", { id: "1" }));
  expect(code).toBe("unavailable");
  expect(attempts).toMatchObject([
    { provider: "a", delivery: "unknown", cause: expect.stringContaining("502") },
    { provider: "b", delivery: "unsent", cause: expect.stringContaining("429") },
    { provider: "c", cause: expect.any(String) },
  ]);
  for (const { cause } of attempts) expect(message).toContain(cause);
});

test("the only server is waited for while it is frozen", async () => {
  const { server, mesh } = await oneServer();
  server.child.kill("SIGSTOP");
  const timedOut = await faultOf(mesh.call("s_read", {}, { timeoutMs: 100 }));
  expect(timedOut.code).toBe("timeout");
  const read = mesh.call("s_read");
  server.child.kill("SIGCONT");
  expect(textOf(await read)).toBe("a");
});
