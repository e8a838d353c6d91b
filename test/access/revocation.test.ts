import { writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { modernRequest } from "../support/clients.js";
import { writeConfig } from "../support/files.js";
import { openKit } from "../support/mesh.js";
import { CLI, start, startGateway } from "../support/processes.js";
import { bank, bearer, faultOf } from "./bank.js";
import { AUDIENCE, inSeconds, openIssuer } from "./issuer.js";

const URI = "file:///srv/reports/a.txt";
const entry = (key, allow = ["*"]) => ({ key, allow, permissions: ["filesystem:read"] });

async function open(callers) {
  const upstream = await openKit(bank());
  const servers = { bank: { url: upstream.url, namespace: "" } };
  const gateway = await startGateway({ servers, callers });
  const save = (callers) => writeFileSync(gateway.file, JSON.stringify({ servers, callers }));
  const call = (key) => modernRequest(gateway.url, "tools/call", { name: "report" }, { headers: bearer(key) });
  return { upstream, gateway, save, call };
}

/** Resolves once the stream is open. `text` is what has come so far. */
async function stream(url, headers, request) {
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  const { body } = await fetch(url, {
    method: request ? "POST" : "GET",
    headers: { accept: "text/event-stream", ...headers },
    body: request && JSON.stringify({ jsonrpc: "2.0", id: 1, ...request }),
    signal: leaving.signal,
  });
  const heard = { text: "", isOver: false };
  const sink = new WritableStream({
    write: (text) => void Object.assign(heard, { text: heard.text + text }),
    close: () => void Object.assign(heard, { isOver: true }),
  });
  body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(sink)
    .catch(() => {});
  return heard;
}

function listen(url, key) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const method = "subscriptions/listen";
  const params = { _meta, notifications: { toolsListChanged: true, resourceSubscriptions: [URI] } };
  return stream(
    url,
    { ...bearer(key), "mcp-protocol-version": "2026-07-28", "mcp-method": method },
    { method, params },
  );
}

async function legacyStream(url, key) {
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize" });
  const { headers } = await fetch(url, { method: "POST", headers: bearer(key), body });
  return stream(url, { ...bearer(key), "mcp-session-id": headers.get("mcp-session-id") });
}

test("a withdrawn key stops working, and its streams end while others stay", async () => {
  const { gateway, save, call } = await open({ ann: entry(["old", "new"]), bob: entry("bob") });
  const streamsOf = (key) => Promise.all([listen(gateway.url, key), legacyStream(gateway.url, key)]);
  const kept = await streamsOf("new");
  const revoked = [...(await streamsOf("old")), ...(await streamsOf("bob"))];
  save({ ann: entry("new") });
  await expect.poll(() => revoked.map(({ isOver }) => isOver)).toEqual([true, true, true, true]);
  expect(kept.map(({ isOver }) => isOver)).toEqual([false, false]);
  for (const { text } of kept) expect(text).toContain("tools/list_changed");
  expect(await Promise.all(["old", "bob", "new"].map(async (key) => (await call(key)).status))).toEqual([
    401, 401, 200,
  ]);
});

test("narrower rules hold for calls and for subscriptions that were made before", async () => {
  const { upstream, gateway, save, call } = await open({ ann: entry("ann"), bob: entry("bob") });
  const [ann, bob] = await Promise.all(["ann", "bob"].map((key) => listen(gateway.url, key)));
  await expect.poll(() => ann.text).toContain(URI);
  save({ ann: entry("ann", ["quote"]), bob: entry("bob") });
  await expect.poll(async () => faultOf((await call("ann")).result)?.code).toBe("denied");
  upstream.resourceUpdated(URI);
  await expect.poll(() => bob.text).toContain("resources/updated");
  // Once Ann's stream has ended, all that was sent on it has come.
  save({ bob: entry("bob") });
  await expect.poll(() => ann.isOver).toBe(true);
  expect(ann.text).not.toContain("resources/updated");
});

test("a config that has lost its callers opens nothing", async () => {
  const { gateway, save, call } = await open({ ann: entry("ann") });
  save(undefined);
  await expect.poll(() => gateway.stderr).toContain("not reloaded");
  expect([(await call("")).status, (await call("ann")).status]).toEqual([401, 200]);
});

test("a gateway on stdio stops when its key is withdrawn", async () => {
  const file = writeConfig({ servers: {}, callers: { ann: entry("old") } });
  const args = [CLI, "serve", "--stdio", "--config", file];
  const gateway = start({ command: process.execPath, args }, { env: { CAPMESH_KEY: "old" } });
  await expect.poll(() => gateway.stderr).toContain("on stdio");
  writeFileSync(file, JSON.stringify({ servers: {}, callers: { ann: entry("new") } }));
  await gateway.exited;
  expect(gateway.stderr).toContain("CAPMESH_KEY is no longer valid");
});

test("a stream ends when its token expires", async () => {
  const issuer = await openIssuer();
  const callers = { anyone: { claims: {}, allow: ["*"] } };
  const { url } = await openKit({ ...bank(), callers, oidc: { issuer: issuer.url, audience: AUDIENCE } });
  const lasting = await listen(url, await issuer.token({ exp: inSeconds(7200) }));
  const brief = await listen(url, await issuer.token({ exp: inSeconds(600) }));
  vi.setSystemTime(Date.now() + 601_000);
  onTestFinished(() => void vi.useRealTimers());
  await expect.poll(() => brief.isOver).toBe(true);
  expect(brief.text).toContain("acknowledged");
  expect(lasting.isOver).toBe(false);
});
