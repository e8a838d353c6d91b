import { setTimeout } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { ERAS } from "../support/clients.js";
import { openMesh, textOf } from "../support/mesh.js";
import { faultOf, kill, openStage } from "./stage.js";

const UNKNOWN = { code: "outcome_unknown", delivery: "unknown" };
const ledger = { lease: "1s" };

describe("a plain server that drops the connection after the effect", () => {
  test.each(ERAS)("has one effect in the %s era, however the caller repeats the write", async (era) => {
    const stage = openStage();
    const replicas = await Promise.all(["a", "b"].map((name) => stage.plain(name, { era })));
    const mesh = await openMesh({ servers: { s: { urls: replicas.map(({ url }) => url) } } });
    for (const key of [undefined, undefined, "new"]) {
      expect(await faultOf(mesh.call("s_write", { id: "1", drop: true }, { key }))).toMatchObject(UNKNOWN);
    }
    expect(stage.effects("1")).toHaveLength(1);
    await mesh.call("s_write", { id: "2" });
    expect(stage.effects("2")).toHaveLength(1);
  });

  test("gets the same write again when the hold is over, but never under the same key", async () => {
    const stage = openStage();
    const { url } = await stage.plain();
    const mesh = await openMesh({ servers: { s: { url } }, ledger: { hold: "200ms" } });
    const write = (key) => faultOf(mesh.call("s_write", { id: "1", drop: true }, { key }));
    await write("k");
    await setTimeout(250);
    expect(await write("k")).toMatchObject(UNKNOWN);
    expect(stage.effects("1")).toHaveLength(1);
    await write(undefined);
    expect(stage.effects("1")).toHaveLength(2);
  });
});

describe("kit replicas whose reply is lost", () => {
  async function behindLossyLinks(states, settings = {}) {
    const stage = openStage();
    const kits = await Promise.all(states.map((state, index) => stage.kit(`kit${index}`, { state, ledger })));
    const links = await Promise.all(kits.map(stage.lossyLinkTo));
    return {
      stage,
      kits,
      mesh: await openMesh({ servers: { s: { urls: links.map(({ url }) => url), ...settings } } }),
    };
  }

  test("give the result of the one effect if they share a ledger, with a key or without", async () => {
    const { stage, mesh } = await behindLossyLinks(["shared", "shared"]);
    for (const [id, key] of [
      ["1", undefined],
      ["2", "k"],
    ]) {
      const result = await mesh.call("s_write", { id, lose: 2 }, { key });
      expect(stage.effects(id)).toEqual([textOf(result).split(" ")[0]]);
    }
  });

  test("are asked only where the write went if they do not", async () => {
    const { stage, mesh } = await behindLossyLinks(["one", "another"]);
    const result = await mesh.call("s_write", { id: "1", lose: 1 });
    expect(stage.effects("1")).toEqual([textOf(result).split(" ")[0]]);
  });

  test("give the result to a caller who repeats a write of unknown outcome", async () => {
    const { stage, mesh } = await behindLossyLinks(["one"], { attempts: 1 });
    expect(await faultOf(mesh.call("s_write", { id: "1", lose: 1 }))).toMatchObject(UNKNOWN);
    expect(textOf(await mesh.call("s_write", { id: "1", lose: 1 }))).toMatch(/^kit0 /);
    expect(stage.effects("1")).toHaveLength(1);
  });

  test("do not run the write again after one came back with an empty disk", async () => {
    const { stage, kits, mesh } = await behindLossyLinks(["one"], { attempts: 1 });
    const write = () => faultOf(mesh.call("s_write", { id: "1", lose: 1 }, { key: "k" }));
    expect(await write()).toMatchObject(UNKNOWN);
    await kits[0].restart({ state: "empty" });
    for (let repeats = 0; repeats < 3; repeats++) expect(await write()).toMatchObject(UNKNOWN);
    expect(stage.effects("1")).toHaveLength(1);
    await mesh.call("s_write", { id: "2" });
    expect(stage.effects("2")).toHaveLength(1);
  });
});

test.each(["write", "task"])("after a kit is killed during a %s, only `reconcile` can settle it", async (kind) => {
  const stage = openStage();
  const kit = await stage.kit("kit", { ledger });
  const mesh = await openMesh({ servers: { s: { url: kit.url } } });
  const writes = {
    plain: () => mesh.call(`s_${kind}`, { id: "plain", until: "go" }, { key: "1" }),
    done: () => mesh.call(`s_reconciling_${kind}`, { id: "done", until: "go" }, { key: "2" }),
    undone: () => mesh.call(`s_reconciling_${kind}`, { id: "undone", before: "go" }, { key: "3" }),
  };
  const counts = (linesOf) => Object.keys(writes).map((id) => linesOf(id).length);
  const firstTries = Promise.allSettled(Object.values(writes).map((write) => write()));
  await expect
    .poll(() => [counts(stage.arrivals), counts(stage.effects)])
    .toEqual([
      [1, 1, 1],
      [1, 1, 0],
    ]);
  await kill(kit);
  stage.open("go");
  await kit.restart();
  await firstTries;
  await mesh.refresh();

  expect(await faultOf(writes.plain())).toMatchObject(UNKNOWN);
  expect(textOf(await writes.done())).toBe("found done");
  expect(textOf(await writes.undone())).toMatch(/^kit /);
  expect(counts(stage.effects)).toEqual([1, 1, 1]);
});
