import { expect, test } from "vitest";
import { BusyMap } from "./busy-map.js";

test("keeps its entries, in order, while thousands of others come and go", () => {
  const map = new BusyMap();
  map.set("first", "stays");
  for (let id = 0; id < 5000; id++) {
    map.set(id, id);
    map.delete(id - 2);
  }
  expect(map.values()).toEqual(["stays", 4998, 4999]);
  expect([map.size, map.get("first"), map.get(0)]).toEqual([3, "stays", undefined]);
});
