import fc from "fast-check";
import { expect, test } from "vitest";
import { assignNames } from "./names.js";

const part = fc.oneof(
  fc.string({ unit: fc.constantFrom("a", "b", "_", ".", "/", " ", "笔"), maxLength: 3 }),
  fc.constantFrom("a", "b", ".").map((end) => "x".repeat(62) + end),
  fc.string({ unit: "binary" }),
);
const items = fc.uniqueArray(fc.record({ namespace: part, local: part.filter(Boolean) }), {
  selector: (item) => JSON.stringify(item),
  maxLength: 30,
});
const SEEDED = { seed: 1, numRuns: 500 };

function expectUnambiguous(named) {
  const spellings = named.flatMap(({ name, alias }) => [...new Set([name, alias])]);
  expect(new Set(spellings).size).toBe(spellings.length);
  for (const { alias } of named) expect(alias).toMatch(/^[A-Za-z0-9_-]{1,64}$/);
}

test("aliases are valid, and no name or alias stands for two tools", () => {
  fc.assert(
    fc.property(items, (tools) => expectUnambiguous(assignNames(tools))),
    SEEDED,
  );
});

test("nor does one where a server lists a tool under another tool's alias", () => {
  const property = fc.property(items, (tools) => {
    const aliases = assignNames(tools).map(({ alias }) => alias);
    const taken = new Set(tools.filter(({ namespace }) => namespace === "").map(({ local }) => local));
    const copies = aliases.filter((alias) => !taken.has(alias)).map((local) => ({ namespace: "", local }));
    expectUnambiguous(assignNames([...tools, ...copies]));
  });
  fc.assert(property, SEEDED);
});

test("names do not depend on the order of the tools", () => {
  const shuffled = items.chain((tools) =>
    fc.tuple(fc.constant(tools), fc.shuffledSubarray(tools, { minLength: tools.length })),
  );
  const property = fc.property(shuffled, ([tools, others]) => {
    const named = assignNames(tools);
    expect(assignNames(others)).toEqual(others.map((tool) => named[tools.indexOf(tool)]));
  });
  fc.assert(property, SEEDED);
});

test("a valid name is its own alias, and a neighbour that would share it gives way", () => {
  const named = assignNames(["a_b", "a.b", "c/d"].map((local) => ({ namespace: "s", local })));
  expect(named.map(({ alias }) => alias)).toEqual(["s_a_b", expect.stringMatching(/^s_a_b_[0-9a-f]{8}$/), "s_c_d"]);
});
