import { expect, test } from "vitest";
import { repairInputSchema } from "./repair.js";

const object = (properties, rest) => ({ type: "object", properties, ...rest });
const string = { type: "string" };

test.each([
  ["no schema", undefined, { type: "object" }],
  ["no root type", { properties: { a: string } }, object({ a: string })],
  ["a root that may be null", { type: ["object", "null"] }, { type: "object" }],
  ["properties with nothing around them", { type: string, b: string }, object({ type: string, b: string })],
  ["a map with no root type", { additionalProperties: string }, { type: "object", additionalProperties: string }],
  [
    "another language's types",
    object({ a: { type: "List", items: { type: "int" } } }),
    object({ a: { type: "array", items: { type: "integer" } } }),
  ],
  ["a type in place of a schema", object({ a: "str" }), object({ a: string })],
  ["PHP's empty map", object([]), object({})],
  [
    "`required` on the property",
    object({ a: { ...string, required: true } }, { required: true }),
    object({ a: string }, { required: ["a"] }),
  ],
  [
    "`required` among the properties",
    object({ a: string, required: ["a"] }),
    object({ a: string }, { required: ["a"] }),
  ],
  ["`required` as one name", object({ a: string }, { required: "a" }), object({ a: string }, { required: ["a"] })],
])("repairs %s", (_, listed, repaired) => {
  const before = structuredClone(listed);
  expect(repairInputSchema(listed)).toEqual(repaired);
  expect(listed).toEqual(before);
});

test("leaves a right schema alone, and data that looks like a wrong one", () => {
  const schema = object({ required: { type: "boolean" }, a: { default: { type: "int" }, enum: [{ type: "int" }] } });
  expect(repairInputSchema(schema)).toEqual(schema);
});

test.each([
  ["text", "its input schema is not an object"],
  [{ type: "array" }, 'its arguments have the type "array"'],
  [object({ a: { type: "widget" } }), 'the unknown type "widget"'],
  [object({ a: 1 }), "the property `a` in its schema is not a schema"],
  [object({ required: ["elsewhere"] }), "the property `required`"],
  [object({}, { required: [1] }), "`required` in its schema is not a list of names"],
])("does not guess at %j", (schema, reason) => {
  expect(() => repairInputSchema(schema)).toThrow(reason);
});
