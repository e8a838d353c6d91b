import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { recordingLogger } from "../../test/support/mesh.js";
import { virtualClock } from "../../test/support/virtual-clock.js";
import { LOCAL } from "../core/caller.js";
import { deferred } from "../core/deferred.js";
import { CLIENT_SESSION_IDLE_MS } from "../core/limits.js";
import { resultOf } from "../core/outcome.js";
import { Watchers } from "../core/watchers.js";
import { listenOnHttp } from "./http-listener.js";

const STREAMS = { accept: "application/json, text/event-stream" };
const CALL = { name: "t" };

/** A listener on a virtual clock. `send` resolves when the response's headers have come. */
async function openListener(handle = async () => resultOf({}), host = "127.0.0.1") {
  const [clock, watchers, logger] = [virtualClock(), new Watchers(), recordingLogger()];
  const service = {
    identity: { name: "test", version: "1" },
    handle,
    gate: { isOpen: true, admit: () => LOCAL },
    catalog: () => ({ instructions() {} }),
    watch: (caller, notify) => watchers.add(caller, notify),
  };
  const listen = { host, port: 0, allowedHosts: [], allowedOrigins: [], maxBodyBytes: 1000, drainMs: 0 };
  const { url, close } = await listenOnHttp({ service, listen, clock, logger, operations: {} });
  onTestFinished(() => clock.until(close()));
  const send = async (method, headers, body, path = "/mcp") => {
    const sent = request(new URL(path, url), { method, headers, agent: false }).end(body);
    onTestFinished(() => void sent.destroy());
    return (await once(sent, "response"))[0];
  };
  const post = (method, headers, params, path) =>
    send("POST", headers, JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }), path);
  const session = async () => ({ ...STREAMS, "mcp-session-id": (await post("initialize")).headers["mcp-session-id"] });
  return { clock, watchers, logger, send, post, session };
}

const nextText = async (stream) => `${(await once(stream, "data"))[0]}`;

test.each([
  [{ host: "localhost:1" }, 200],
  [{ host: "[::1]:1" }, 200],
  [{ origin: "http://localhost:5173", "content-type": "application/json" }, 200],
  [{ host: "rebound.example" }, 403],
  [{ host: "127.0.0.1.rebound.example" }, 403],
  [{ host: "rebound.example@localhost" }, 403],
  [{ origin: "https://page.example", "content-type": "application/json" }, 403],
  [{ origin: "null", "content-type": "application/json" }, 403],
  [{ origin: "http://localhost:5173", "content-type": "text/plain" }, 403],
])("a request with %j gets %i", async (headers, status) => {
  const { post } = await openListener();
  expect((await post("ping")).statusCode).toBe(200);
  expect((await post("ping", headers)).statusCode).toBe(status);
});

test("only loopback is listened on", async () => {
  await expect(openListener(undefined, "0.0.0.0")).rejects.toThrow("Cannot listen on 0.0.0.0");
});

test("both spellings of the path are served, and any other says where MCP is", async () => {
  const { post, send } = await openListener();
  expect((await post("ping", {}, {}, "/mcp/")).statusCode).toBe(200);
  expect(await text(await post("ping", {}, {}, "/sse"))).toContain("POST to /mcp");
  expect(await send("GET")).toMatchObject({ statusCode: 405, headers: { allow: "POST" } });
});

test("a bug is a 500 that tells the client nothing", async () => {
  const { post, logger } = await openListener(() => Promise.reject(new Error("secret")));
  const response = await post("tools/call", {}, CALL);
  expect([response.statusCode, JSON.parse(await text(response)).error.message]).toEqual([500, "Internal error"]);
  expect(logger.lines).toMatchObject([{ message: expect.stringContaining("secret") }]);
});

test("a silent call gets a first byte within a second, and a comment every 15 s", async () => {
  const [started, finished] = [deferred(), deferred()];
  const { post, clock } = await openListener(() => {
    started.resolve();
    return finished.promise;
  });
  const responding = post("tools/call", STREAMS, CALL);
  await started.promise;
  await clock.advance(1000);
  const response = await responding;
  expect(response.headers).toMatchObject({ "content-type": "text/event-stream", "x-accel-buffering": "no" });

  await clock.advance(45_000);
  finished.resolve(resultOf({}));
  expect(await text(response)).toBe(
    `${":\n\n".repeat(4)}event: message\ndata: {"jsonrpc":"2.0","id":1,"result":{}}\n\n`,
  );
});

test("an idle session expires, but not one with an open stream, and DELETE ends that", async () => {
  const { post, send, session, clock } = await openListener();
  const [idle, listening] = [await session(), await session()];
  const stream = await send("GET", listening);
  const statuses = () =>
    Promise.all([idle, listening].map(async (headers) => (await post("ping", headers)).statusCode));

  await clock.advance(CLIENT_SESSION_IDLE_MS + 60_000);
  expect(await statuses()).toEqual([404, 200]);
  await send("DELETE", listening);
  expect(await text(stream)).toMatch(/^(:\n\n)+$/);
  expect(await statuses()).toEqual([404, 404]);
});

test("a new stream ends the last, and is told of a change that came while none was open", async () => {
  const { send, session, watchers } = await openListener();
  const headers = await session();
  watchers.tell(LOCAL, { method: "notifications/tools/list_changed" });
  const first = await send("GET", headers);
  const second = await send("GET", headers);
  expect(await text(first)).toContain("tools/list_changed");
  expect(await nextText(second)).toBe(":\n\n");
});
