import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import { tempFolder } from "../../test/support/files.js";
import { virtualClock } from "../../test/support/virtual-clock.js";
import { systemClock } from "../core/clock.js";
import { ConfigError } from "../core/errors.js";
import { resultOf } from "../core/outcome.js";
import { openStore } from "./open-store.js";

const MINUTE_MS = 60_000;

async function open(state, clock = systemClock) {
  const store = await openStore(state, clock);
  onTestFinished(() => store.close());
  return store;
}

const entryOf = (id, fields = {}) => ({
  id,
  caller: "ann",
  capability: "pay",
  key: id,
  isKeyChosen: true,
  fingerprint: "same",
  state: "running",
  releases: 0,
  owner: "other",
  turn: 1,
  startedAt: 1,
  changedAt: 1,
  isPermanent: true,
  ...fields,
});

const putAll = ({ ledger }, entries) => ledger.transact((rows) => entries.map(rows.put));
const getEntry = ({ ledger }, id) => ledger.transact((rows) => rows.get(id));
const idsOf = (entries) => entries.map(({ id }) => id).sort();
const increment = (count = 0) => ({ value: count + 1 });

describe.for([
  ["memory", () => "memory"],
  ["SQLite", tempFolder],
])("the %s store", ([, newState]) => {
  test("a change writes, leaves or deletes a row, and resolves with what it then holds", async () => {
    const store = await open(newState());
    const table = store.table("a");
    expect(await table.update("k", increment)).toBe(1);
    expect(await table.update("k", () => undefined)).toBe(1);
    expect(await store.table("a").entries()).toEqual([["k", 1]]);
    expect(await store.table("b").get("k")).toBeUndefined();
    expect(await table.update("k", () => null)).toBeUndefined();
    expect(await table.entries()).toEqual([]);
  });

  test("any JSON value comes back under any key", async () => {
    const table = (await open(newState())).table("a");
    const values = [null, false, 0, "", 2n ** 70n, { list: [1.5, "五\0\ud800"] }];
    const keys = ["", "1", "1.0", "__proto__", "' OR 1 --", "五\0"];
    await Promise.all(keys.map((key, index) => table.update(key, () => ({ value: values[index] }))));
    expect(await Promise.all(keys.map(table.get))).toEqual(values);
  });

  test("a value is kept as a copy", async () => {
    const table = (await open(newState())).table("a");
    const value = [1];
    await table.update("k", () => ({ value }));
    value.push(2);
    (await table.get("k")).push(3);
    await table.update("k", (current) => void current.push(4));
    expect(await table.get("k")).toEqual([1]);
  });

  test("a row is gone once it expires, unless it was written again", async () => {
    const clock = virtualClock();
    const table = (await open(newState(), clock)).table("a");
    for (const key of ["gone", "kept"]) await table.update(key, () => ({ value: 5, expiresAt: clock.now() + 100 }));
    await table.update("kept", increment);
    await clock.advance(99);
    expect(await table.get("gone")).toBe(5);
    await clock.advance(1);
    expect(await table.entries()).toEqual([["kept", 6]]);
    expect(await table.update("gone", increment)).toBe(1);
  });

  test("changes that arrive together lose nothing, and one that throws fails alone", async () => {
    const table = (await open(newState())).table("a");
    const broken = () => {
      throw new Error("broken");
    };
    const changes = [...Array(20).fill(increment), broken, ...Array(20).fill(increment)];
    const ends = await Promise.allSettled(changes.map((change) => table.update("k", change)));
    expect(ends.flatMap(({ reason }) => reason?.message ?? [])).toEqual(["broken"]);
    expect(await table.get("k")).toBe(40);
  });

  test("of many transactions that claim one entry, one wins", async () => {
    const store = await open(newState());
    const claim = (owner) =>
      store.ledger.transact((rows) => {
        if (!rows.get("k")) rows.put(entryOf("k", { owner }));
        return rows.get("k").owner;
      });
    expect(await Promise.all(["a", "b", "c"].map(claim))).toEqual(["a", "a", "a"]);
    await store.ledger.transact((rows) => rows.delete("k"));
    expect(await claim("d")).toBe("d");
  });

  test("a stored result is exact, and a copy", async () => {
    const store = await open(newState());
    const done = () => entryOf("k", { state: "done", outcome: resultOf({ amount: 2n ** 70n }) });
    const given = done();
    await putAll(store, [given]);
    given.outcome.result.amount = 0;
    (await getEntry(store, "k")).outcome.result.amount = 1;
    expect(await getEntry(store, "k")).toEqual(done());
  });

  test("`alike` and `unfinished` find entries by their state, and follow a change of it", async () => {
    const store = await open(newState());
    await putAll(store, [
      entryOf("runs"),
      entryOf("runs-here", { owner: "self" }),
      entryOf("runs-here-held", { owner: "self", heldUntil: 200 }),
      entryOf("unlike", { fingerprint: "another" }),
      entryOf("held", { state: "unknown", heldUntil: 200 }),
      entryOf("was-held", { state: "unknown", heldUntil: 100 }),
      entryOf("asks", { state: "waiting", outcome: { kind: "input" }, waitsUntil: 200 }),
      entryOf("task", { state: "waiting", outcome: { kind: "task" }, waitsUntil: 200 }),
      entryOf("done"),
      entryOf("done", { state: "done" }),
      entryOf("done-held", { state: "done", heldUntil: 200 }),
      entryOf("free", { state: "free" }),
    ]);
    const alike = await store.ledger.transact((rows) => rows.alike("same", "self", 100));
    expect(idsOf(alike)).toEqual(["asks", "done-held", "held", "runs", "runs-here-held"]);
    const unfinished = ["asks", "held", "runs", "runs-here", "runs-here-held", "task", "unlike", "was-held"];
    expect(idsOf(await store.ledger.unfinished())).toEqual(unfinished);
  });

  test("each owner has one lease", async () => {
    const { ledger } = await open(newState());
    for (const until of [200, 100]) await ledger.transact((rows) => rows.setLease("a", until));
    expect(await ledger.transact((rows) => ["a", "b"].map(rows.leaseOf))).toEqual([100, undefined]);
  });

  test("results are dropped in time, and a permanent key stays as a tombstone", async () => {
    const clock = virtualClock();
    const store = await open(newState(), clock);
    const done = (id, inMs, isPermanent) =>
      entryOf(id, { state: "done", outcome: resultOf({}), dropAt: clock.now() + inMs, isPermanent });
    const young = done("young", 60 * MINUTE_MS, false);
    await putAll(store, [done("chosen", 1, true), done("made-up", 1, false), young]);
    await clock.advance(2 * MINUTE_MS);
    expect(await getEntry(store, "chosen")).toEqual(entryOf("chosen", { state: "done" }));
    expect(await getEntry(store, "made-up")).toBeUndefined();
    expect(await getEntry(store, "young")).toEqual(young);
  });

  test("a new ledger has a new id", async () => {
    expect((await open(newState())).ledger.id).not.toBe((await open(newState())).ledger.id);
  });
});

describe("a state folder", () => {
  test("keeps its rows, its entries and its ledger's id, and a close waits for what is being written", async () => {
    const folder = tempFolder();
    const before = await openStore(folder, systemClock);
    await Promise.all([before.table("a").update("k", increment), putAll(before, [entryOf("k")]), before.close()]);
    const after = await open(folder);
    expect(after.ledger.id).toBe(before.ledger.id);
    expect(await after.table("a").get("k")).toBe(1);
    expect(await after.ledger.unfinished()).toEqual([entryOf("k")]);
  });

  test("is one store to all who open it", async () => {
    const folder = tempFolder();
    const stores = await Promise.all([open(folder), open(folder)]);
    const counts = await Promise.all([...stores, ...stores].map((store) => store.table("a").update("k", increment)));
    expect(counts.sort()).toEqual([1, 2, 3, 4]);
  });

  test("of a newer format is refused with the mend, and left as it is", async () => {
    const folder = tempFolder();
    await (await openStore(folder, systemClock)).close();
    const file = new Sqlite(join(folder, "state.capmesh"));
    onTestFinished(() => void file.close());
    file.pragma("user_version = 999");
    const error = await openStore(folder, systemClock).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(ConfigError);
    expect(error.message).toContain(folder);
    expect(error.message).toMatch(/it has format 999, and this release reads up to \d+: upgrade capmesh/);
    expect(file.pragma("user_version", { simple: true })).toBe(999);
  });
});
