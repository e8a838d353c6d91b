// A key that comes again when the world around its first write has changed.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { defineTool } from "../../src/server/index.js";
import { rawHttp } from "../fixtures/raw-servers.js";
import { tempFolder } from "../support/files.js";
import { openKit, openMesh, textOf } from "../support/mesh.js";
import { CLI, capmesh, start } from "../support/processes.js";
import { faultOf } from "./stage.js";

/** A server whose one tool, `do.it`, counts its effects and then ends as `after` says. */
async function counting(after = () => undefined, script = {}) {
  const effects = [];
  const run = (request) => {
    effects.push(request);
    return after(request) === undefined ? { content: [{ type: "text", text: `effect ${effects.length}` }] } : undefined;
  };
  return Object.assign(await rawHttp({ era: "modern", tools: { "do.it": run }, ...script }), { effects });
}

const dropReply = ({ res }) => res.destroy();

test.each([
  ["its result", undefined, "effect 1"],
  ["outcome_unknown", dropReply, "may or may not have taken effect"],
])("after a restart with the server down, a repeated key gets %s", async (_, after, expected) => {
  const [primary, spare] = [await counting(after), await counting()];
  const config = { servers: { s: { url: primary.url }, b: { url: spare.url } }, state: tempFolder() };
  const say = (mesh, key) => mesh.call("s_do_it", { key }, { key }).then(textOf, ({ message }) => message);
  const first = await openMesh(config);
  expect(await say(first, "k")).toContain(expected);
  await Promise.all([first.close(), primary.stop()]);

  const plain = await openMesh(config);
  expect(await say(plain, "k")).toContain(expected);
  expect(await faultOf(plain.call("s_do_it", {}, { key: "new" }))).toMatchObject({ delivery: "unsent" });
  expect(await faultOf(plain.call("s_do_it", {}, { key: "k" }))).toMatchObject({ delivery: "unknown" });

  for (const name of ["s_do_it", "s_do*"]) {
    const withFallback = await openMesh({ ...config, capabilities: { [name]: { fallback: "b_do.it" } } });
    expect(await say(withFallback, "k")).toContain(expected);
    expect(await say(withFallback, name)).toMatch(/^effect/);
  }
  expect([primary.effects.length, spare.effects.length]).toEqual([1, 2]);
});

test("a key that was refused during the hold does not run after it, until the first write is released", async () => {
  const server = await counting((request) => (server.effects.length === 1 ? dropReply(request) : undefined));
  const mesh = await openMesh({ servers: { s: { url: server.url } } });
  const { id } = await faultOf(mesh.call("s_do_it", {}, { key: "first" }));
  expect(await faultOf(mesh.call("s_do_it", {}, { key: "second" }))).toMatchObject({ id });

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 6 * 60_000 });
  const late = await faultOf(mesh.call("s_do_it", {}, { key: "second" })).finally(() => vi.useRealTimers());
  expect(late).toMatchObject({ code: "outcome_unknown", id });

  await mesh.review.release(id, "test");
  expect(textOf(await mesh.call("s_do_it", {}, { key: "second" }))).toBe("effect 2");
});

test("two config files in one folder share a key only if they have the same servers", async () => {
  const [folder, staging, production] = [tempFolder(), await counting(), await counting()];
  const write = async (name, { url }) => {
    writeFileSync(join(folder, name), JSON.stringify({ servers: { s: { url } } }));
    return (await openMesh(join(folder, name))).call("s_do_it", {}, { key: "import-17" });
  };
  await write("staging.json", staging);
  expect(textOf(await write("twin.json", staging))).toBe("effect 1");
  expect(await faultOf(write("production.json", production))).toMatchObject({
    code: "key_conflict",
    message: expect.stringContaining("staging.json"),
  });
  expect([staging.effects.length, production.effects.length]).toEqual([1, 0]);
});

test.each([
  ["modern", 400],
  ["modern", 404],
  ["modern", 422],
  ["legacy", 422],
])("a write that a %s server answers with a bare %i is not sent again", async (era, status) => {
  const server = await counting(({ res }) => res.writeHead(status).end('{"detail":"x"}'), { era });
  const mesh = await openMesh({ servers: { s: { url: server.url } } });
  expect(await faultOf(mesh.call("s_do_it"))).toMatchObject({ code: "outcome_unknown" });
  expect(server.effects).toHaveLength(1);
});

test("a kit's result that is no JSON fails its own write and no other", async () => {
  const row = {};
  row.self = row;
  const circular = defineTool({
    name: "circular",
    run: () => ({ content: [{ type: "text", text: "" }], structuredContent: row }),
  });
  const kit = await openKit({
    tools: [circular, defineTool({ name: "sound", run: () => "saved" })],
    state: tempFolder(),
  });
  const mesh = await openMesh({ servers: { s: { url: kit.url } } });
  expect(await mesh.call("s_circular")).toMatchObject({ isError: true });
  expect(textOf(await mesh.call("s_sound"))).toBe("saved");
});

test("Ctrl-C during `capmesh call` says that the write is unknown, and leaves it for review", async () => {
  const server = await counting(() => "no reply");
  const file = join(tempFolder(), "capmesh.json");
  writeFileSync(file, JSON.stringify({ servers: { s: { url: server.url } } }));
  const running = start({ command: process.execPath, args: [CLI, "call", "s_do_it", "-c", file] });
  await expect.poll(() => server.effects).toHaveLength(1);
  running.child.kill("SIGINT");

  expect([await running.exited, running.stderr]).toEqual([1, expect.stringContaining("may have taken effect")]);
  expect(JSON.parse((await capmesh(["review", "list", "--json", "-c", file])).stdout)).toHaveLength(1);
});
