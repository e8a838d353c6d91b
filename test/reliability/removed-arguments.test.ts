import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ERAS } from "../support/clients.js";
import { openMesh } from "../support/mesh.js";
import { faultOf, openStage } from "./stage.js";

const flag = { type: "boolean" };
const purgeWith = (inputSchema) => ({ tools: [{ name: "purge", inputSchema: { type: "object", ...inputSchema } }] });
const purgeOf = (properties) => purgeWith({ properties: { id: { type: "string" }, ...properties } });

/** Each gives a server's entry, and the function that ends its process so that a new one serves. */
const TRANSPORTS = {
  async http(stage, setup) {
    const server = await stage.plain("a", setup);
    return { entry: { url: server.url }, restart: server.restart };
  },
  async stdio(stage, setup) {
    const restart = async () => {
      const pids = readdirSync(stage.folder).flatMap((file) => /^pid-(\d+)/.exec(file)?.[1] ?? []);
      expect(pids).toHaveLength(1);
      process.kill(Number(pids[0]), "SIGKILL");
    };
    return { entry: stage.entry("plain", { name: "a", stdio: true, ...setup }), restart };
  },
};

const CASES = ERAS.flatMap((era) =>
  Object.keys(TRANSPORTS).flatMap((transport) => [true, false].map((listChanged) => ({ era, transport, listChanged }))),
);

test.each(CASES)(
  "`dryRun` renamed in a restart never runs the real thing: $era, $transport, listChanged $listChanged",
  async ({ transport, ...setup }) => {
    const stage = openStage();
    stage.script("a", purgeOf({ dryRun: flag }));
    const { entry, restart } = await TRANSPORTS[transport](stage, setup);
    const mesh = await openMesh({ servers: { s: entry } });
    await mesh.call("s_purge", { id: "before", dryRun: true });

    stage.script("a", purgeOf({ dry_run: flag }));
    await restart();
    const first = await faultOf(mesh.call("s_purge", { id: "1", dryRun: true }));
    // A call that is written to a child in the instant of its death may have arrived, for all that anyone can tell.
    expect(["contract_changed", ...(transport === "stdio" ? ["outcome_unknown"] : [])]).toContain(first.code);
    const second = await faultOf(mesh.call("s_purge", { id: "2", dryRun: true }));
    expect(second).toMatchObject({ code: "contract_changed", message: expect.stringContaining("`dry_run`") });
    await mesh.call("s_purge", { id: "3", dry_run: true });
    expect(["1", "2", "3"].map(stage.effects)).toEqual([[], [], ["a"]]);
  },
);

test.each([
  [
    "inside a list",
    ...[{ dryRun: flag }, {}].map((properties) => purgeOf({ edits: { items: { properties } } })),
    { edits: [{}, { dryRun: true }] },
  ],
  ["as the last one", purgeOf({ dryRun: flag }), purgeWith({}), { dryRun: true }],
])("an argument that was removed %s while the mesh was not running is refused too", async (_, before, after, args) => {
  const stage = openStage();
  stage.script("a", before);
  const config = { servers: { s: { url: (await stage.plain()).url } }, state: join(stage.folder, "state") };
  await (await openMesh(config)).close();
  stage.script("a", after);
  const mesh = await openMesh(config);
  expect((await faultOf(mesh.call("s_purge", args))).code).toBe("contract_changed");
});

test("an argument passes again once the tool names it again, or says that it takes any", async () => {
  const stage = openStage();
  stage.script("a", purgeOf({ dryRun: flag }));
  const mesh = await openMesh({ servers: { s: { url: (await stage.plain()).url } } });
  for (const script of [purgeOf({}), purgeOf({ dryRun: flag }), purgeWith({ additionalProperties: true })]) {
    stage.script("a", script);
    await mesh.refresh();
    await mesh.call("s_purge", { id: "1", dryRun: true }).catch(() => {});
  }
  expect(stage.effects("1")).toHaveLength(2);
});
