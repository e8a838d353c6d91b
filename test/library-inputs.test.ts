import { expect, test } from "vitest";
import * as z from "zod";
import { defineTool } from "../src/server/index.js";
import { openKit, openMesh } from "./support/mesh.js";

async function recording() {
  const seen = [];
  const run = (args, { progress }) => {
    progress(1);
    return seen.push(args);
  };
  const kit = await openKit({ tools: [defineTool({ name: "write", input: z.looseObject({}), run })] });
  return { seen, mesh: await openMesh({ servers: { s: { url: kit.url } } }) };
}

test("arguments are sent as they were at the call, though the caller changes its object", async () => {
  const { seen, mesh } = await recording();
  const args = { rows: [{}] };
  const calls = ["a", "b", "c"].map((id) => {
    args.rows[0].id = id;
    return mesh.call("s_write", args, { key: id });
  });
  await Promise.all(calls);
  expect(seen.map(({ rows }) => rows[0].id).sort()).toEqual(["a", "b", "c"]);
});

const circular = {};
circular.self = circular;

test.each([
  [circular, {}],
  [{}, { timeoutMs: 0 }],
  [{}, { timeoutMs: Number.NaN }],
  [{}, { timeoutMs: "5s" }],
])("the arguments %o with the options %o are refused before anything is sent", async (args, options) => {
  const { seen, mesh } = await recording();
  await expect(mesh.call("s_write", args, options)).rejects.toMatchObject({ code: "invalid_arguments" });
  expect(seen).toEqual([]);
});

test("a key in `meta` counts, and its repeat is on record as having tried no provider", async () => {
  const { seen, mesh } = await recording();
  for (const _ of [1, 2]) await mesh.call("s_write", {}, { meta: { "capmesh/idempotencyKey": "k" } });
  expect(seen).toHaveLength(1);
  expect((await mesh.audit({ kind: "call" })).map(({ providers }) => providers)).toEqual([["s"], []]);
});

test("a listener that rejects is logged, and the call goes on", async () => {
  const { mesh } = await recording();
  await mesh.call("s_write", {}, { onProgress: () => Promise.reject(new Error("broken")) });
  expect(mesh.logs).toContainEqual(expect.objectContaining({ message: expect.stringContaining("listener") }));
});

test("a settlement that does not say who decides is refused", async () => {
  const { mesh } = await recording();
  await expect(mesh.review.settle("id", { invoice: 17 })).rejects.toThrow("who decides");
});
