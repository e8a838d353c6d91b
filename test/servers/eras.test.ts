import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { say, statusOf } from "../fixtures/observe.js";
import { rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { fixture, official, tempFolder } from "../support/files.js";
import { openMesh } from "../support/mesh.js";
import { startServing } from "../support/processes.js";

const protocolOf = (mesh, name) => statusOf(mesh, name).replicas[0].protocol;
const defaults = { startTimeout: "40s" };

test.each([
  ["stdio", "modern", "2026-07-28"],
  ["stdio", "legacy", "2025-11-25"],
  ["http", "modern", "2026-07-28"],
  ["http", "legacy", "2025-11-25"],
])("over %s, the official SDK's %s server is found to speak %s", async (transport, era, version) => {
  const command = fixture("sdk-server.js", transport, era);
  const raw = transport === "http" ? { url: (await startServing(command)).url } : command;

  const mesh = await openMesh({ defaults, servers: { raw } });

  expect(protocolOf(mesh)).toBe(`${transport} ${version}`);
  expect(await say(mesh, "raw_echo", { text: "hi" })).toBe("hi");
});

test("a server of both eras that is slow to start is spoken to as modern from its second start on", async () => {
  const cwd = tempFolder();
  const { command, args } = fixture("sdk-server.js", "stdio", "both");
  const warmUp = "data:text/javascript,await new Promise((resolve) => setTimeout(resolve, 1100))";
  const config = { defaults, state: cwd, servers: { raw: { command, args: ["--import", warmUp, ...args] } } };

  const first = await openMesh(config);
  expect(await say(first, "raw_echo", { text: "hi" })).toBe("hi");
  await first.close();

  expect(protocolOf(await openMesh(config))).toBe("stdio 2026-07-28");
});

test("HTTP+SSE is found with `auto`, used with `sse`, and not tried with `mcp`", async () => {
  const { command, args } = official("everything", "sse");
  const [preload] = fixture("on-loopback.js").args;
  const everything = await startServing({ command, args: ["--import", pathToFileURL(preload).href, ...args] });
  const url = `${everything.url}/sse`;
  const servers = Object.fromEntries(["auto", "sse", "mcp"].map((protocol) => [protocol, { url, protocol }]));

  const mesh = await openMesh({ defaults, servers });

  for (const name of ["auto", "sse"]) {
    expect(protocolOf(mesh, name)).toBe("sse 2025-11-25");
    expect(await say(mesh, `${name}_echo`, { message: "你好" })).toContain("你好");
  }
  expect(statusOf(mesh, "mcp")).toMatchObject({ state: "down", step: "handshake" });
});

test("`mcp` takes either era, and `mcp-legacy` sends no probe", async () => {
  const [modern, legacy, pinned] = await Promise.all([rawHttp({ era: "modern" }), rawHttp(), rawHttp()]);

  const mesh = await openMesh({
    servers: {
      modern: { url: modern.url, protocol: "mcp" },
      legacy: { url: legacy.url, protocol: "mcp" },
      pinned: { url: pinned.url, protocol: "mcp-legacy" },
      mismatched: { url: modern.url, protocol: "mcp-legacy" },
    },
  });

  const protocols = mesh.status().map(({ name }) => protocolOf(mesh, name));
  expect(protocols).toEqual(["http 2026-07-28", "http 2025-11-25", "http 2025-11-25", undefined]);
  expect(pinned.seen("server/discover")).toEqual([]);
  expect(statusOf(mesh, "mismatched").cause).toContain("refused the handshake");
});

test.each([401, 429, 503])("a %i says nothing about the era", async (status) => {
  let isRefusing = true;
  const raw = await rawHttp({ era: "modern", http: ({ res }) => isRefusing && res.writeHead(status).end() });
  const mesh = await openMesh({ servers: { raw: { url: raw.url, oauth: false } } });
  expect(statusOf(mesh).state).toBe("down");

  isRefusing = false;

  await expect.poll(() => protocolOf(mesh)).toBe("http 2026-07-28");
  expect(raw.seen("GET")).toEqual([]);
});

test.each([
  ["legacy", "modern", "http 2026-07-28"],
  ["modern", "legacy", "http 2025-11-25"],
])("a %s server that comes back as %s is greeted anew", async (before, era, protocol) => {
  const old = await rawHttp({ era: before });
  const mesh = await openMesh({ servers: { raw: { url: old.url } } });

  await old.stop();
  await expect.poll(() => statusOf(mesh).state).toBe("down");
  // As the specification asks, a modern server refuses a request of the other era.
  const http = ({ req, res }) => era === "modern" && !req.headers["mcp-method"] && res.writeHead(400).end();
  await rawHttp({ era, port: old.port, http });

  await expect.poll(() => statusOf(mesh).replicas[0]).toMatchObject({ state: "up", protocol });
  expect(await say(mesh, "raw_echo", { text: "hi" })).toBe("hi");
});

test("a modern server whose answer to the probe comes after it has refused `initialize` is still found", async () => {
  const raw = rawStdio({
    era: "modern",
    methods: {
      "server/discover": ({ session }) =>
        new Promise((resolve) => {
          session.answer = () => resolve({ supportedVersions: ["2026-07-28"], capabilities: {} });
        }),
      initialize: ({ session, sleep }) => {
        sleep(50).then(session.answer);
        throw { code: -32601, message: "Method not found" };
      },
    },
  });

  expect(protocolOf(await openMesh({ defaults, servers: { raw: raw.entry } }))).toBe("stdio 2026-07-28");
});
