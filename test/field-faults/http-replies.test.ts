import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { deferred } from "../../src/core/deferred.js";
import { failureOf, say, statusOf } from "../fixtures/observe.js";
import { rawHttp } from "../fixtures/raw-servers.js";
import { ERAS } from "../support/clients.js";
import { openKit, openMesh } from "../support/mesh.js";

async function meshOver(script, settings) {
  const raw = await rawHttp(script);
  return { raw, mesh: await openMesh({ servers: { raw: { url: raw.url, ...settings } } }) };
}

describe.each(ERAS)("a %s server", (era) => {
  test.each([
    ["drops the connection", ({ res }) => void res.destroy()],
    ["ends the stream with no result", ({ write, res }) => void (write(": bye\n\n") ?? res.end())],
    ["stalls after the headers", ({ write }) => write(""), 1000],
    ["answers 502", ({ res }) => void res.writeHead(502).end()],
    ["answers 500 with a page over the limit", ({ res }) => void res.writeHead(500).end("x".repeat(20_000))],
    ["answers with a web page", ({ res }) => void res.end("<html>")],
  ])("that %s fails the write as possibly delivered, and serves the next", async (_, write, timeoutMs) => {
    const { raw, mesh } = await meshOver({ era, tools: { write } }, { maxResultSize: "10KB" });

    expect(await failureOf(mesh.call("raw_write", {}, { timeoutMs }))).toMatchObject({ delivery: "unknown" });

    expect(await say(mesh, "raw_echo", { text: "next" })).toBe("next");
    expect(raw.seen("tools/call").map(({ params }) => params.name)).toEqual(["write", "echo"]);
  });

  test("has its progress relayed, which resets the timeout", async () => {
    const long = async ({ params, send, text }) => {
      for (let progress = 1; progress <= 30; progress++) {
        send({ method: "notifications/progress", params: { progressToken: params._meta.progressToken, progress } });
        await sleep(50);
      }
      return text("done");
    };
    const { mesh } = await meshOver({ era, tools: { long } });
    const steps = [];

    const onProgress = ({ progress }) => steps.push(progress);
    expect(await say(mesh, "raw_long", {}, { timeoutMs: 1000, onProgress })).toBe("done");

    expect(steps).toEqual(Array.from({ length: 30 }, (_, index) => index + 1));
  });

  test("hears of an abort, which is no fault of its own", async () => {
    const { raw, mesh } = await meshOver({ era }, { effect: "read" });
    const user = new AbortController();
    const failure = failureOf(mesh.call("raw_hang", {}, { signal: user.signal }));
    await expect.poll(() => raw.seen("tools/call")).toHaveLength(1);

    user.abort();

    expect(await failure).toMatchObject({ code: "cancelled" });
    await expect.poll(() => raw.seen("tools/call")[0].res.closed).toBe(true);
    await expect.poll(() => raw.seen("notifications/cancelled")).toHaveLength(era === "legacy" ? 1 : 0);
    expect(statusOf(mesh).state).toBe("up");
    expect(mesh.logs).toEqual([]);
  });

  test("whose silent stream a proxy cuts is listened to again, and no call fails", async () => {
    const release = deferred();
    const held = ({ text }) => release.promise.then(() => text("released"));
    const { raw, mesh } = await meshOver({ era, tools: { held } });
    const streams = () => raw.seen(era === "modern" ? "subscriptions/listen" : "GET");
    const running = say(mesh, "raw_held");
    await expect.poll(() => raw.seen("tools/call")).toHaveLength(1);

    streams()[0].res.destroy();

    await expect.poll(streams).toHaveLength(2);
    release.resolve();
    expect(await running).toBe("released");
    expect(mesh.logs).toEqual([]);
  });
});

test("our own stream begins at once, tells proxies not to buffer, and carries a comment every 15 s", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const kit = await openKit({ tools: [] });
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const method = "subscriptions/listen";
  const response = await fetch(kit.url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": method,
    },
    body: JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method,
      params: { notifications: { toolsListChanged: true }, _meta },
    }),
  });
  const stream = response.body.pipeThrough(new TextDecoderStream()).getReader();

  expect(response.headers.get("x-accel-buffering")).toBe("no");
  expect((await stream.read()).value).toContain("acknowledged");
  vi.advanceTimersByTime(15_000);
  expect((await stream.read()).value).toMatch(/^:/);
  await stream.cancel();
});

test.each([307, 308])("a %i from /mcp to /mcp/ is followed, with the credentials, and only once", async (status) => {
  let redirects = 0;
  const http = ({ req, res }) =>
    req.url === "/mcp" && ++redirects && res.writeHead(status, { location: "/mcp/" }).end();
  const { raw, mesh } = await meshOver({ http }, { headers: { authorization: "Bearer abc" }, protocol: "mcp-legacy" });

  expect(await say(mesh, "raw_echo", { text: "moved" })).toBe("moved");
  expect(raw.seen("tools/call")).toMatchObject([{ url: "/mcp/", headers: { authorization: "Bearer abc" } }]);
  expect(redirects).toBe(1);
});

test("a redirect to another origin is not followed", async () => {
  const other = await rawHttp();
  const http = ({ res }) => res.writeHead(307, { location: other.url }).end();
  const { mesh } = await meshOver({ http }, { headers: { authorization: "Bearer abc" } });

  expect(statusOf(mesh)).toMatchObject({ state: "down", detail: expect.stringContaining(other.url) });
  expect(other.sockets.size).toBe(0);
});

test("we serve both /mcp and /mcp/", async () => {
  const { url } = await openKit({ tools: [] });

  const mesh = await openMesh({ servers: { plain: { url }, slash: { url: `${url}/` } } });

  expect(mesh.status()).toMatchObject([{ state: "up" }, { state: "up" }]);
});

const STREAM = { "content-type": "text/event-stream; charset=utf-8" };
const JSON_TYPE = { "content-type": "application/json" };
const GZIP = { "content-encoding": "gzip" };

test.each([
  ["CRLF", STREAM, (reply) => `event: message\r\ndata: ${reply}\r\n\r\n`],
  ["comments", STREAM, (reply) => `: hello\n\n: again\ndata: ${reply}\n\n`],
  ["an empty first event", STREAM, (reply) => `id: 0\ndata:\n\ndata: ${reply}\n\n`],
  ["heartbeats", STREAM, (reply, id) => `event: ping\ndata: ping\n\ndata: {"id":${id}}\n\ndata: ${reply}\n\n`],
  ["gzip over JSON", { ...JSON_TYPE, ...GZIP }, (reply) => gzipSync(reply)],
  ["gzip over a stream", { ...STREAM, ...GZIP }, (reply) => gzipSync(`data: ${reply}\n\n`)],
])("a reply with %s is read", async (_, headers, bodyOf) => {
  const odd = ({ id, res, frame, text }) =>
    void res.writeHead(200, headers).end(bodyOf(frame({ id, result: text("你好") }), id));
  const { mesh } = await meshOver({ tools: { odd } });

  expect(await say(mesh, "raw_odd")).toBe("你好");
});

test.each([400, 404, 405])("a server that answers the optional GET with %i is used by POST alone", async (status) => {
  const { raw, mesh } = await meshOver({ http: ({ req, res }) => req.method === "GET" && res.writeHead(status).end() });

  expect(await say(mesh, "raw_whoami")).toBe("session-1 1");
  expect(raw.seen("GET")).toHaveLength(1);
  expect(mesh.logs).toEqual([]);
});

test.each([
  ["-32601", {}],
  ["a bare 404", { "prompts/list": ({ res }) => void res.writeHead(404).end() }],
])("a server that claims prompts and answers their listing with %s has none", async (_, methods) => {
  const { raw, mesh } = await meshOver({ capabilities: { tools: {}, prompts: {} }, methods });

  expect(mesh.prompts()).toEqual([]);
  expect(await say(mesh, "raw_whoami")).toBe("session-1 1");
  expect(raw.seen("prompts/list")).toHaveLength(1);
});

describe("a legacy stream that breaks before its result", () => {
  const write = ({ write, res }) => void (write("id: a\nretry: 10\ndata:\n\n") ?? res.end());

  test("is resumed with Last-Event-ID as often as it takes, and the call is not sent again", async () => {
    const { raw, mesh } = await meshOver({
      tools: { write },
      http({ req, res, write }) {
        const last = req.headers["last-event-id"];
        if (last === "a") write("id: b\ndata:\n\n") ?? res.write("", () => res.socket.end());
        if (last === "b") {
          const reply = { jsonrpc: "2.0", id: raw.seen("tools/call")[0].id, result: { content: [] } };
          write(`id: c\ndata: ${JSON.stringify(reply)}\n\n`);
        }
        return last;
      },
    });

    expect(await mesh.call("raw_write")).toEqual({ content: [] });
    expect(raw.seen("tools/call")).toHaveLength(1);
  });

  test("is not taken for unsent when the resumption finds the session gone", async () => {
    const http = ({ req, res }) => req.headers["last-event-id"] && res.writeHead(404).end();
    const { raw, mesh } = await meshOver({ tools: { write }, http });

    expect(await failureOf(mesh.call("raw_write"))).toMatchObject({ delivery: "unknown" });
    expect(raw.seen("tools/call")).toHaveLength(1);
  });
});
