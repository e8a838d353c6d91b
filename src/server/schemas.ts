import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { mapExactNumbers } from "../core/exact-json.js";
import type { JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import { explain, fieldName } from "../schema/explain.js";
import { validatorOf } from "../schema/validator.js";
import type { JsonSchemaType } from "./json-schema-type.js";

/** Any Standard Schema that has a JSON Schema form, such as zod's, or JSON Schema itself. */
export type Schema = (StandardSchemaV1 & StandardJSONSchemaV1) | Readonly<JsonObject>;

/** The arguments that a function gets for this input schema. They are an object, however little the schema says. */
export type Parsed<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : unknown extends JsonSchemaType<S>
    ? JsonObject
    : JsonSchemaType<S>;
export type Unparsed<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : JsonSchemaType<S>;

export type Parse = { readonly value: unknown; readonly problem?: undefined } | { readonly problem: string };

function standardOf(schema: Schema | undefined) {
  return schema?.["~standard"] as (StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>) | undefined;
}

/** @throws TypeError if the schema has no JSON Schema form. */
export function jsonSchemaOf(schema: Schema, side: "input" | "output", owner: string): Readonly<JsonObject> {
  const standard = standardOf(schema);
  if (!standard) {
    const isShape = Object.values(schema).some((value) => standardOf(value as Schema));
    if (isShape)
      throw new TypeError(`The ${side} of \`${owner}\` is a bare set of fields. Wrap it, as in z.object({ … })`);
    return schema as Readonly<JsonObject>;
  }
  try {
    if (!standard.jsonSchema) throw new Error(`this version of ${standard.vendor} cannot give one`);
    // 2020-12 is MCP's default, and a client that knows only draft-07 refuses a schema that names it.
    const { $schema: _, ...json } = standard.jsonSchema[side]({ target: "draft-2020-12" });
    return json;
  } catch (cause) {
    throw new TypeError(`The ${side} of \`${owner}\` has no JSON Schema form: ${messageOf(cause)}`, { cause });
  }
}

/** Applies what JSON Schema cannot say: defaults, transforms and refinements. The pipeline has checked the rest. */
export function parseWith(schema: Schema | undefined, value: unknown): Parse | Promise<Parse> {
  const standard = standardOf(schema);
  if (!standard) return { value };
  const finish = (result: StandardSchemaV1.Result<unknown>) => {
    const rounded = result.issues ? mapExactNumbers(value, roundDecimal) : value;
    return Object.is(rounded, value) ? parseOf(result) : parseWith(schema, rounded);
  };
  const result = standard.validate(value);
  return result instanceof Promise ? result.then(finish) : finish(result);
}

/** Parsing drops the fields that a schema library does not name, such as a password in a row from a database. */
export function parseOutput(schema: Schema, value: unknown): Parse | Promise<Parse> {
  if (standardOf(schema)) return parseWith(schema, value);
  const errors = validatorOf(schema as JsonObject).check(value);
  return errors ? { problem: explain(errors) } : { value };
}

/** Pi to 20 places is a fine argument for `z.number()`. A big integer is more often an id, and is never rounded. */
function roundDecimal(digits: string): number | bigint {
  return /^-?\d{1,100}$/.test(digits) ? BigInt(digits) : Number(digits);
}

function parseOf(result: StandardSchemaV1.Result<unknown>): Parse {
  if (!result.issues) return result;
  const sentences = result.issues.slice(0, 8).map(({ path = [], message }) => {
    return `${fieldName(path.map((part) => (typeof part === "object" ? part.key : part)))}: ${message}.`;
  });
  return { problem: sentences.join(" ") };
}
