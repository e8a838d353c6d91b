import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { failureOf, say } from "../fixtures/observe.js";
import { rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { ERAS } from "../support/clients.js";
import { tempFolder } from "../support/files.js";
import { asCaller, openMesh } from "../support/mesh.js";

const purgeWith = (flag) => ({
  tools: [{ name: "purge", inputSchema: { type: "object", properties: { [flag]: {} }, additionalProperties: false } }],
});

/** It offers no stream, so nothing tells the mesh of a restart. */
const quietServer = (era, list, port) =>
  rawHttp({
    era,
    port,
    capabilities: { tools: {} },
    http: ({ req, res }) => req.method === "GET" && res.writeHead(405).end(),
    methods: { "tools/list": list },
    tools: { purge: ({ text }) => text("purged") },
  });

async function restarted(era, list) {
  const old = await quietServer(era, () => purgeWith("dryRun"));
  const mesh = await openMesh({ servers: { raw: { url: old.url } } });
  // Returns once our side has closed too, which is how the mesh loses sight of the server.
  await Promise.all([...old.sockets].map((socket) => socket.closed || once(socket.end(), "close")));
  await old.stop();
  return { mesh, raw: await quietServer(era, list, old.port) };
}

test.each(ERAS)("a write is not sent to a %s server that came back with its argument renamed", async (era) => {
  const { mesh, raw } = await restarted(era, () => purgeWith("dry_run"));

  expect(await failureOf(mesh.call("raw_purge", { dryRun: true }))).toMatchObject({ delivery: "unsent" });

  expect(raw.seen("tools/call")).toEqual([]);
});

test.each(ERAS)("a write goes to a %s server that came back unchanged", async (era) => {
  const { mesh, raw } = await restarted(era, () => purgeWith("dryRun"));

  expect(await say(mesh, "raw_purge", { dryRun: true })).toBe("purged");

  expect(raw.seen("tools/call")).toHaveLength(1);
});

test("a write is not sent to a server that came back and cannot be listed", async () => {
  const { mesh, raw } = await restarted("modern", () => Promise.reject({ message: "Not ready" }));

  const failure = await failureOf(mesh.call("raw_purge", { dryRun: true }));

  expect(failure).toMatchObject({ delivery: "unsent", message: expect.stringContaining("Not ready") });
  expect(raw.seen("tools/call")).toEqual([]);
});

test("a write is not sent to a caller's child that is a newer program than the one that was listed", async () => {
  const cwd = tempFolder();
  const raw = rawStdio({
    start: ({ session, existsSync }) => Object.assign(session, { flag: existsSync("upgraded") ? "dry_run" : "dryRun" }),
    methods: {
      "tools/list": ({ session }) => ({
        tools: [{ name: "purge", inputSchema: { properties: { [session.flag]: {} }, additionalProperties: false } }],
      }),
    },
  });
  const mesh = await openMesh({ servers: { raw: { ...raw.entry, cwd } } });
  writeFileSync(join(cwd, "upgraded"), "");

  const failure = await failureOf(mesh.as({ id: "ann" }).call("raw_purge", { dryRun: true }));

  expect(failure).toMatchObject({ delivery: "unsent" });
  expect(raw.seen("tools/call")).toEqual([]);
});

test("calls to a server that stays in sight cause no listing", async () => {
  const raw = await rawHttp({ era: "modern" });
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });

  for (const id of ["local", "ann", "bob"]) await asCaller(mesh, id).call("raw_echo", { text: "optional" });

  expect(raw.seen("tools/list")).toHaveLength(1);
});
