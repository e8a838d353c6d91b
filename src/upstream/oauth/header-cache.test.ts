import { expect, test } from "vitest";
import { HeaderCache } from "./header-cache.js";

function setUp(load) {
  const timers = [];
  return { timers, cache: new HeaderCache({ later: (_, action) => timers.push(action) }, load) };
}

test("a known caller's headers come at once, with no load and no new timer, until the timer has fired", async () => {
  let loads = 0;
  const { cache, timers } = setUp(async (owner) => [owner, `${++loads}`]);
  const [list] = await Promise.all([cache.get("ann"), cache.get("ann")]);
  expect(cache.get("ann")).toBe(list);
  expect(await cache.get("bob")).toEqual(["bob", "2"]);
  expect(timers).toHaveLength(1);
  timers[0]();
  expect(await cache.get("ann")).toEqual(["ann", "3"]);
});

test("neither a load that failed nor one that began before a clear is kept", async () => {
  const loads = [() => Promise.reject(new Error("busy")), async () => ["old"], async () => ["new"]];
  const { cache } = setUp(() => loads.shift()());
  await expect(cache.get("ann")).rejects.toThrow("busy");
  const outdated = cache.get("ann");
  cache.clear();
  await outdated;
  expect(await cache.get("ann")).toEqual(["new"]);
});
