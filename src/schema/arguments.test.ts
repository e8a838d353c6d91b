import { describe, expect, test, vi } from "vitest";
import { checkArguments } from "./arguments.js";
import { validatorOf } from "./validator.js";

const DRAFT_04 = { $schema: "http://json-schema.org/draft-04/schema#" };
const DRAFT_07 = { $schema: "http://json-schema.org/draft-07/schema#" };
const DRAFT_2019 = { $schema: "https://json-schema.org/draft/2019-09/schema" };
const string = { type: "string" };
const integer = { type: "integer" };

/** A schema with the one argument `a`. */
const taking = (a, root) => ({ type: "object", properties: { a }, ...root });
const tree = { type: "object", properties: { n: integer, kids: { type: "array", items: { $ref: "#/$defs/tree" } } } };

test.each([
  ["a type", taking(integer), 1, "1", "`a` must be of type integer, not string."],
  ["an enum", taking({ enum: ["x", "y"] }), "x", "z", '`a` must be one of "x", "y".'],
  ["a length", taking({ ...string, maxLength: 1 }), "😀", "ab", "`a` must not have more than 1 characters."],
  ["a known format", taking({ ...string, format: "date" }), "2024-02-29", "today", '`a` must match format "date".'],
  ["a multiple", taking({ multipleOf: 0.01 }), 0.07, 0.071, "`a` must be multiple of 0.01."],
  [
    "a union of types",
    taking({ anyOf: [string, { type: "null" }] }),
    null,
    1,
    "`a` must be of type string or null, not number.",
  ],
  [
    "a required field",
    taking({ properties: { path: string }, required: ["path"] }),
    { path: "" },
    { pth: "" },
    "`a.path` is required (string). `a.pth` is not a known field. Did you mean `path`?",
  ],
  [
    "a closed object",
    taking({ properties: { n: integer }, additionalProperties: false }),
    {},
    { other: 1 },
    "`a.other` is not a known field. Expected: n.",
  ],
  ["a forbidden field", taking({ properties: { n: false } }), {}, { n: 1 }, "`a.n` is not allowed."],
  [
    "a field that every object inherits",
    taking({ properties: { constructor: string }, required: ["valueOf"] }),
    { valueOf: 1 },
    {},
    "`a.valueOf` is required.",
  ],
  ["draft-04's bounds", taking({ minimum: 0, exclusiveMinimum: true }, DRAFT_04), 1, 0, "`a` must be > 0."],
  [
    "draft-07's tuples",
    taking({ items: [string, integer] }, DRAFT_07),
    ["", 1],
    ["", ""],
    "`a[1]` must be of type integer, not string.",
  ],
  [
    "2019-09's dependencies",
    taking({ dependentRequired: { x: ["y"] } }, DRAFT_2019),
    {},
    { x: 1 },
    "`a` must have property y when property x is present.",
  ],
  [
    "2020-12's tuples, by default",
    taking({ prefixItems: [string], items: integer }),
    ["", 1],
    [1],
    "`a[0]` must be of type string, not number.",
  ],
  [
    "recursion through $defs",
    taking({ $ref: "#/$defs/tree" }, { $defs: { tree } }),
    { kids: [{ n: 1 }] },
    { kids: [{ kids: [{ n: "" }] }] },
    "`a.kids[0].kids[0].n` must be of type integer, not string.",
  ],
])("checks %s, and names the field and what was expected", (_, schema, right, wrong, message) => {
  expect(checkArguments(schema, { a: right })).toEqual({ a: right });
  expect(checkArguments(schema, { a: wrong })).toBe(message);
});

test("two schemas with one $id each keep their own meaning", () => {
  const [first, second] = [string, integer].map((a) => taking(a, { $id: "https://example.com/args" }));
  expect([first, second].map((schema) => checkArguments(schema, { a: 1 }))).toEqual([expect.any(String), { a: 1 }]);
});

test.each([
  ["a dangling $ref", { $ref: "#/$defs/gone" }],
  ["a $ref to another document", { $ref: "other.json#/a" }],
  ["a Python-only pattern", { pattern: "(?P<year>\\d+)\\Z" }],
  ["an inline flag", { pattern: "(?i)^abc$" }],
  ["an unknown format", { format: "uint32" }],
  ["a keyword of the wrong type", { minLength: "9" }],
  ["a broken part under `not`", { not: { pattern: "(?P<a>b)" } }],
  ["broken parts under `oneOf`", { oneOf: [{ format: "one" }, { format: "two" }] }],
])("%s is left to the server in silence, and the rest is still checked", (_, a) => {
  const printers = ["log", "warn", "error"].map((method) => vi.spyOn(console, method));
  const schema = { type: "object", properties: { a, b: integer } };

  expect(checkArguments(schema, { a: "x" })).toEqual({ a: "x" });
  expect(checkArguments(schema, { b: "x" })).toBe("`b` must be of type integer, not string.");
  expect(printers.flatMap((printer) => printer.mock.calls)).toEqual([]);
  vi.restoreAllMocks();
});

test.each([
  ["at its root", { $ref: "#" }],
  ["in one property", taking({ $ref: "#/$defs/a" }, { $defs: { a: { anyOf: [{ $ref: "#/$defs/a" }, integer] } } })],
])("a schema that refers to itself without end %s leaves the call to the server", (_, schema) => {
  expect(checkArguments(schema, { a: 1 })).toEqual({ a: 1 });
});

test("equal schemas share a validator", () => {
  expect(validatorOf(taking(string))).toBe(validatorOf(taking(string)));
});

describe("an argument that arrives as JSON text", () => {
  const point = { type: "object", properties: { x: integer }, required: ["x"] };

  test.each([
    [point, '{"x": 1}', { x: 1 }],
    [{ anyOf: [point, { type: "null" }] }, '{"x": 1}', { x: 1 }],
    [{ type: "array", items: point }, '["{\\"x\\": 1}"]', [{ x: 1 }]],
  ])("is parsed for %j", (a, text, parsed) => {
    expect(checkArguments(taking(a), Object.freeze({ a: text }))).toEqual({ a: parsed });
  });

  test.each([string, {}, { anyOf: [point, string] }])("stays text for %j", (a) => {
    expect(checkArguments(taking(a), { a: '{"x": 1}' })).toEqual({ a: '{"x": 1}' });
  });

  test.each([
    [point, '{"x": "one"}', "`a.x` must be of type integer, not string."],
    [point, "{x: 1", "`a` must be of type object, not string."],
    [{ anyOf: [point, { ...string, maxLength: 2 }] }, '{"x": 1}', "`a` has none of the allowed forms"],
  ])("is refused for %j as %s", (a, text, message) => {
    expect(checkArguments(taking(a), { a: text })).toContain(message);
  });
});
