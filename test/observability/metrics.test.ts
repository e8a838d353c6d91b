import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { defineTool } from "../../src/server/index.js";
import { modernRequest, sdkClient } from "../support/clients.js";
import { ROOT, tempFolder } from "../support/files.js";
import { openKit, openMesh } from "../support/mesh.js";
import { freePort, startGateway } from "../support/processes.js";
import { bearer, callTool, get, openClosedShop, readMetrics, scrape, startShop } from "./stage.js";

const KEY = "key-of-the-reporter-0123456789";
const callers = { reporter: { key: KEY, allow: ["*"] } };

test("the gateway and the kit count calls by server, method, tool and status", async () => {
  const shop = await startShop();
  const gateway = await startGateway({ servers: { shop: { url: shop.url } } });
  for (const name of ["shop_order", "shop_order", "shop_refuse"]) await callTool(gateway.url, name);
  await modernRequest(gateway.url, "prompts/get", { name: "shop_greet" });
  await modernRequest(gateway.url, "resources/read", { uri: "shop://notes/1" });

  for (const [url, prefix] of [
    [gateway.url, "shop_"],
    [shop.url, ""],
  ]) {
    const { samples, sum } = await scrape(url);
    const order = { server: "shop", method: "tools/call", tool_name: `${prefix}order`, status: "ok" };
    const counts = samples.filter(({ name }) => name === "mcp_calls_total").map(({ labels, value }) => [labels, value]);
    expect(counts).toEqual([
      [order, 2],
      [{ ...order, tool_name: `${prefix}refuse`, status: "tool_error" }, 1],
      [{ ...order, method: "prompts/get", tool_name: "" }, 1],
      [{ ...order, method: "resources/read", tool_name: "" }, 1],
    ]);
    expect(sum("mcp_call_duration_seconds_count", order)).toBe(2);
    expect(sum("mcp_call_duration_seconds_bucket", { ...order, le: "+Inf" })).toBe(2);
    expect(sum("mcp_call_duration_seconds_sum", order)).toBeGreaterThan(0);
    expect(sum("mcp_active_connections", { server: "shop" })).toBe(0);
  }

  const served = [...(await scrape(gateway.url)).text.matchAll(/^# TYPE (\w+) (\w+)/gm)];
  const manual = readFileSync(join(ROOT, "docs/observability.md"), "utf8");
  const documented = [...manual.matchAll(/^\| `(\w+)` +\| (counter|gauge|histogram) /gm)];
  const listOf = (matches) => matches.map((match) => match.slice(1).join(" ")).sort();
  expect(listOf(documented)).toEqual(listOf(served));
});

test("a label never takes a value that a caller made up", async () => {
  const shop = await startShop();
  const gateway = await startGateway({ servers: { shop: { url: shop.url } } });
  for (const url of [gateway.url, shop.url]) {
    const inventAll = async (word) => {
      await callTool(url, word);
      await modernRequest(url, word);
      await modernRequest(url, `tasks/${word}`, { taskId: word });
      await modernRequest(url, "tasks/get", { taskId: word });
      await modernRequest(url, "prompts/get", { name: word });
      await modernRequest(url, "resources/read", { uri: `${word}://x` });
      await modernRequest(url, "resources/read", { uri: `shop://notes/${word}` });
      const argument = { name: word, value: word };
      await modernRequest(url, "completion/complete", { ref: { type: "ref/prompt", name: word }, argument });
      await (await sdkClient(url, "legacy")).subscribeResource({ uri: `shop://notes/${word}` });
      return scrape(url);
    };
    const [first, second] = [await inventAll("invented1"), await inventAll("invented2")];
    expect(second.text).not.toContain("invented");
    expect(second.samples).toHaveLength(first.samples.length);
    expect(second.sum("mcp_calls_total", { method: "tools/call", tool_name: "", status: "not_found" })).toBe(2);
  }
});

test("retries and fallbacks are counted under the server that had the last word", async () => {
  const [closed, shop] = await Promise.all([openClosedShop(), startShop()]);
  const mesh = await openMesh({
    servers: { first: { url: closed.url, namespace: "shop" }, shop: { url: shop.url }, old: { url: closed.url } },
    capabilities: { old_order: { fallback: "shop_order", attempts: 1 } },
  });
  await mesh.call("shop_meta");
  await mesh.call("old_order");
  const { sum } = readMetrics(await mesh.metrics());
  expect(sum("capmesh_retries_total", { server: "shop", tool_name: "shop_meta", status: "ok" })).toBe(1);
  expect(sum("mcp_calls_total", { server: "shop", tool_name: "old_order", status: "ok" })).toBe(1);
});

test("provider health follows each server, one that cannot start included", async () => {
  const shop = await startShop();
  const servers = {
    shop: { url: shop.url, breaker: 1 },
    away: { url: `http://127.0.0.1:${await freePort()}/mcp` },
    unset: { url: "${CAPMESH_TEST_UNSET_URL}" },
  };
  const mesh = await openMesh({ servers });
  const read = async (name) => {
    const { sum } = readMetrics(await mesh.metrics());
    return Object.keys(servers).map((server) => sum(name, { server, provider: server }));
  };
  expect(await read("capmesh_provider_up")).toEqual([1, 0, 0]);
  expect((await read("capmesh_breaker_open"))[0]).toBe(0);
  shop.child.kill("SIGKILL");
  await shop.exited;
  await expect(mesh.call("shop_meta")).rejects.toMatchObject({ code: "unavailable" });
  expect(await read("capmesh_provider_up")).toEqual([0, 0, 0]);
  expect((await read("capmesh_breaker_open"))[0]).toBe(1);
});

test("running and waiting calls show while they last", async () => {
  let release = () => {};
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const kit = await openKit({ tools: [defineTool({ name: "wait", effect: "read", run: () => released })] });
  const mesh = await openMesh({ servers: { kit: { url: kit.url, concurrency: 2 } } });
  const load = async () => {
    const [ours, theirs] = [readMetrics(await mesh.metrics()), await scrape(kit.url)];
    return [ours.sum("mcp_active_connections"), ours.sum("capmesh_queue_depth"), theirs.sum("mcp_active_connections")];
  };
  const calls = Array.from({ length: 5 }, () => mesh.call("kit_wait"));
  await expect.poll(load).toEqual([2, 3, 2]);
  release("done");
  await Promise.all(calls);
  expect(await load()).toEqual([0, 0, 0]);
});

test("a result that the audit cannot record does not count as a success", async () => {
  const kit = await openKit({ tools: [defineTool({ name: "read", effect: "read", run: () => "x".repeat(2000) })] });
  const audit = { maxSize: "1mb", payloads: true };
  const mesh = await openMesh({ servers: { kit: { url: kit.url } }, state: tempFolder(), audit });
  const ends = [];
  while (ends.length < 5000 && !ends.includes("rejected")) {
    const batch = await Promise.allSettled(Array.from({ length: 50 }, () => mesh.call("kit_read")));
    ends.push(...batch.map(({ status }) => status));
  }
  const refused = ends.filter((end) => end === "rejected").length;
  const { sum } = readMetrics(await mesh.metrics());
  expect(refused).toBeGreaterThan(0);
  expect(sum("mcp_calls_total", { status: "unavailable" })).toBe(refused);
  expect(sum("mcp_calls_total", { status: "ok" })).toBe(ends.length - refused);
  expect(sum("capmesh_audit_refusals_total")).toBe(refused);
});

test("once callers exist, /metrics takes its own token and no other, and the health paths stay open", async () => {
  const [gateway, shop] = await Promise.all([
    startGateway({ servers: {}, callers }),
    startShop({ KEY, CAPMESH_METRICS_TOKEN: "token-of-the-scraper" }),
  ]);
  const tokenOf = (purpose) =>
    readFileSync(join(dirname(gateway.file), ".capmesh", `${purpose}-token.capmesh`), "utf8").trim();
  for (const [url, token] of [
    [gateway.url, tokenOf("metrics")],
    [shop.url, "token-of-the-scraper"],
  ]) {
    const tries = [{}, bearer(KEY), bearer(tokenOf("admin")), bearer(token)];
    const replies = await Promise.all(tries.map((headers) => get(url, "/metrics", headers)));
    expect(replies.map(({ status }) => status)).toEqual([401, 401, 401, 200]);
    expect((await callTool(url, "order", { headers: bearer(token) })).status).toBe(401);
    expect(await (await get(url, "/healthz")).json()).toEqual({ status: "ok" });
    expect(await (await get(url, "/readyz")).json()).toEqual({ status: "ready" });
  }
});

test("replies carry X-Process-Time, in seconds", async () => {
  const chatter = defineTool({ name: "chatter", run: (_, { progress }) => progress(1) });
  const { url } = await openKit({ tools: [chatter], callers });
  const before = performance.now();
  const streamed = await fetch(url, {
    method: "POST",
    headers: { ...bearer(KEY), accept: "application/json, text/event-stream" },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method: "tools/call",
      params: { name: "chatter", _meta: { progressToken: 1 } },
    }),
  });
  expect(await streamed.text()).toContain("event: message");
  const replies = [
    streamed,
    await callTool(url, "chatter", { headers: bearer(KEY) }),
    await callTool(url, "chatter"),
    await get(url, "/healthz"),
    await get(url, "/metrics"),
    await get(url, "/nothing", bearer(KEY)),
  ];
  const allSeconds = (performance.now() - before) / 1000;
  for (const { headers } of replies) {
    expect(headers.get("x-process-time")).toMatch(/^\d+(\.\d+)?$/);
    expect(Number(headers.get("x-process-time"))).toBeLessThan(allSeconds);
  }
});
