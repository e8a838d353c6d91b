import type { JsonObject } from "../core/json.js";

/**
 * The type of the values that a literal JSON Schema accepts. It reads `const`, `enum`, `anyOf`, `oneOf`, `type`,
 * `items`, `properties` and `required`; whatever else a schema says leaves the value `unknown`.
 */
export type JsonSchemaType<S> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { type: infer Names }
      ? Named<Names extends readonly (infer Name)[] ? Name : Names, S>
      : S extends { anyOf: readonly (infer Branch)[] } | { oneOf: readonly (infer Branch)[] }
        ? JsonSchemaType<Branch>
        : unknown;

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type Named<Name, S> = Name extends keyof Scalars
  ? Scalars[Name]
  : Name extends "array"
    ? (S extends { items: infer Item } ? JsonSchemaType<Item> : unknown)[]
    : Name extends "object"
      ? ObjectType<S>
      : unknown;

type ObjectType<S> = S extends { properties: infer Properties }
  ? Fields<Properties, S extends { required: readonly (infer Name)[] } ? Name : never>
  : JsonObject;

type Fields<Properties, Needed> = Flat<
  { -readonly [Key in keyof Properties & Needed]: JsonSchemaType<Properties[Key]> } & {
    -readonly [Key in Exclude<keyof Properties, Needed>]?: JsonSchemaType<Properties[Key]>;
  }
>;

/** So that an editor shows one object. */
type Flat<Value> = { [Key in keyof Value]: Value[Key] } & {};
