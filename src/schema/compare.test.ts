import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compareSchemas } from "./compare.js";
import { validatorOf } from "./validator.js";

const string = { type: "string" };
const number = { type: "number" };
const object = (properties, rest = {}) => ({ type: "object", properties, ...rest });
const kind = (name) => object({ kind: { const: name } }, { required: ["kind"] });

function verdictOf(before, after, side = "input") {
  const changes = compareSchemas(before, after, side);
  if (changes.length === 0) return "same";
  return changes.some(({ isBreaking }) => isBreaking) ? "breaking" : "compatible";
}

describe("a field that takes more", () => {
  test.each([
    [{ type: "integer" }, number],
    [string, { type: ["string", "null"] }],
    [string, { ...string, nullable: true }],
    [string, { anyOf: [string, { type: "null" }] }],
    [{ enum: ["a"] }, { enum: ["a", "b"] }],
    [{ const: "a" }, { enum: ["a", "b"] }],
    [{ minimum: 1 }, { minimum: 0 }],
    [{ maxLength: 5 }, {}],
    [
      { maximum: 5, exclusiveMaximum: true },
      { maximum: 5, exclusiveMaximum: false },
    ],
    [{ pattern: "^a" }, {}],
    [false, string],
    [{ items: { type: "integer" } }, { items: number }],
    [{ additionalProperties: string }, { additionalProperties: {} }],
    [object({ a: string }, { required: ["a"] }), object({ a: string })],
    [{ oneOf: [kind("a"), kind("b")] }, { oneOf: [kind("a"), kind("b"), kind("c")] }],
  ])(
    "from %j to %j is compatible in an input and breaks an output, and the way back is the reverse",
    (narrow, wide) => {
      const [a, b] = [object({ x: narrow }), object({ x: wide })];
      expect([verdictOf(a, b), verdictOf(b, a)]).toEqual(["compatible", "breaking"]);
      expect([verdictOf(a, b, "output"), verdictOf(b, a, "output")]).toEqual(["breaking", "compatible"]);
    },
  );
});

const tree = (name) => object({ name, children: { type: "array", items: { $ref: "#" } } });
const withDefs = (x, it) => object({ x }, { $defs: { it } });

test.each([
  ["a new optional field", object({}), object({ a: string }), "compatible"],
  ["a new required field", object({}), object({ a: string }, { required: ["a"] }), "breaking"],
  ["a field that an open object drops", object({ a: string }), object({}), "breaking"],
  ["closing an object", object({ a: string }), object({ a: string }, { additionalProperties: false }), "compatible"],
  ["closing a map", object({ a: { type: "object" } }), object({ a: { additionalProperties: false } }), "breaking"],
  ["typing one key of a map", { additionalProperties: string }, { properties: { a: number } }, "breaking"],
  ["a description", object({ a: string }), object({ a: { ...string, description: "A" } }), "compatible"],
  ["the order of a set", { enum: [1, 2], required: ["a", "b"] }, { enum: [2, 1], required: ["b", "a"] }, "same"],
  ["a move into $defs", object({ x: string }), withDefs({ $ref: "#/$defs/it" }, string), "same"],
  [
    "a split into allOf",
    object({ a: string, b: number }),
    { allOf: [object({ a: string }), object({ b: number })] },
    "same",
  ],
  [
    "a field that allOf drops",
    { allOf: [object({ a: string }), object({ b: number })] },
    object({ a: string }),
    "breaking",
  ],
  ["a change behind `not`", ...[string, number].map((it) => withDefs({ not: { $ref: "#/$defs/it" } }, it)), "breaking"],
  ["another outside reference", object({ a: { $ref: "a.json" } }), object({ a: { $ref: "b.json" } }), "breaking"],
  ["a oneOf that comes to overlap", { oneOf: [number] }, { oneOf: [number, { type: "integer" }] }, "breaking"],
  [
    "parts that name the whole",
    ...[string, number].map((a) => ({ ...a, allOf: Array.from({ length: 50 }, () => ({ $ref: "#" })) })),
    "breaking",
  ],
  ["a recursive schema", tree(string), tree({}), "compatible"],
  ["a union that is made of itself", ...[string, number].map((a) => ({ ...a, anyOf: [{ $ref: "#" }] })), "breaking"],
])("%s", (_, before, after, verdict) => {
  expect(verdictOf(before, after)).toBe(verdict);
});

test("each change names its field, and its gist quotes no value", () => {
  const edits = (fields) => object({ edits: { type: "array", items: object(fields) } });
  const changes = compareSchemas(edits({ dryRun: {}, mode: string }), edits({ dry_run: {}, mode: number }), "input");
  expect(changes).toEqual([
    { isBreaking: true, text: expect.stringMatching(/^The input field `edits.*dryRun` is gone\.$/) },
    {
      isBreaking: true,
      text: expect.stringContaining('mode` has `type` "number", not "string".'),
      gist: expect.stringContaining("mode` has another `type`."),
    },
    { isBreaking: false, text: expect.stringContaining("dry_run` is new.") },
  ]);
});

test("an output schema may appear, and may not go", () => {
  expect([verdictOf(undefined, string, "output"), verdictOf(string, undefined, "output")]).toEqual([
    "compatible",
    "breaking",
  ]);
});

describe("an input change that is called compatible", () => {
  const SCALARS = [null, true, 0, 1, 1.5, 2, "", "a", "ab"];
  const small = fc.nat(2);
  const some = (model) => fc.record(model, { requiredKeys: [] });
  const rarely = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });

  const { node } = fc.letrec((tie) => ({
    node: fc.oneof({ maxDepth: 2 }, tie("leaf"), tie("object"), tie("list"), tie("combined")),
    leaf: fc.oneof(
      fc.record({ type: fc.constantFrom("null", "boolean", "integer", "number", "string", ["string", "null"]) }),
      some({ type: fc.constant("number"), minimum: small, maximum: small, exclusiveMinimum: rarely(small) }),
      some({ type: fc.constant("string"), minLength: small, maxLength: small, pattern: rarely(fc.constant("b")) }),
      some({ enum: fc.subarray(SCALARS, { minLength: 1 }), const: rarely(fc.constantFrom(...SCALARS)) }),
      fc.constantFrom(true, false, { $ref: "#/$defs/it" }, { not: { $ref: "#/$defs/it" } }),
    ),
    object: fc.record({
      type: fc.constant("object"),
      properties: fc.record({ a: tie("node"), b: tie("node") }),
      required: fc.subarray(["a", "b"]),
    }),
    list: some({ type: fc.constant("array"), items: tie("node"), maxItems: small }),
    combined: fc
      .tuple(fc.constantFrom("anyOf", "oneOf", "allOf"), tie("node"), tie("node"), some({ maximum: small }))
      .map(([keyword, a, b, shared]) => ({ ...shared, [keyword]: [a, b] })),
  }));
  const it = fc.constantFrom(string, number, { type: "integer" }, {});
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom(...SCALARS),
      fc.array(tie("value"), { maxLength: 2 }),
      some({ a: tie("value"), b: tie("value") }),
    ),
  }));
  const VALUES = [...SCALARS, ...fc.sample(value, { seed: 1, numRuns: 300 })];

  /** The schema with one of its parts replaced. The steps choose which. */
  function edited(schema, [step, ...steps], part) {
    const places = [
      ["items"],
      ["properties", "a"],
      ["properties", "b"],
      ...["anyOf", "oneOf", "allOf"].map((key) => [key, 0]),
    ];
    const present = places.filter(([key]) => schema[key] !== undefined);
    if (step === undefined || present.length === 0) return part;
    const [key, index] = present[step % present.length];
    if (index === undefined) return { ...schema, [key]: edited(schema[key], steps, part) };
    return {
      ...schema,
      [key]: Object.assign(structuredClone(schema[key]), { [index]: edited(schema[key][index], steps, part) }),
    };
  }

  /** Whether the value has only fields that the schema names. An object under any other schema has to be empty. */
  function usesNamedFields(schema, value) {
    if (Array.isArray(value)) return value.every((item) => usesNamedFields(schema.items ?? {}, item));
    if (typeof value !== "object" || value === null) return true;
    const parts = schema.anyOf ?? schema.oneOf ?? schema.allOf;
    if (parts) return parts.every((part) => usesNamedFields(part, value));
    return Object.entries(value).every(
      ([name, item]) => schema.properties && usesNamedFields(schema.properties[name], item),
    );
  }

  test("refuses no value that was accepted", () => {
    let checked = 0;
    const rooted = (x, it) => JSON.parse(JSON.stringify(withDefs(x, it)));
    const property = fc.property(node, fc.array(small, { maxLength: 2 }), node, it, it, (x, steps, part, was, is) => {
      const [before, after] = [rooted(x, was), rooted(edited(x, steps, part), is)];
      if (verdictOf(before, after) === "breaking") return;
      const accepted = VALUES.filter((item) => usesNamedFields(x, item) && !validatorOf(before).check({ x: item }));
      expect(accepted.filter((item) => validatorOf(after).check({ x: item }))).toEqual([]);
      checked += Number(accepted.length > 0);
    });
    fc.assert(property, { seed: 4, numRuns: 4000 });
    expect(checked).toBeGreaterThan(100);
  });
});
