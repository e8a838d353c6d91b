import { canonicalJson } from "../core/digest.js";
import { asArray, asObject, EMPTY, isObject, type JsonObject } from "../core/json.js";
import { excerpt } from "../core/wording.js";
import { fieldName } from "./explain.js";
import { atPointer } from "./subschemas.js";

export interface Change {
  /** Whether a caller that was written for the first schema can fail, or be misread, under the second. */
  readonly isBreaking: boolean;
  readonly text: string;
}

type Side = "input" | "output";
type Schema = Readonly<JsonObject>;
type Path = readonly string[];

const LOWER_BOUNDS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/** Constraints that are compared only for being the same. Where one differs, it is taken to break. */
const OPAQUE = [
  ...[
    "pattern",
    "format",
    "multipleOf",
    "uniqueItems",
    "not",
    "if",
    "then",
    "else",
    "allOf",
    "contains",
    "prefixItems",
  ],
  ...["patternProperties", "propertyNames", "dependencies", "dependentRequired", "dependentSchemas"],
];
const NOTES = ["description", "title", "default"];
/** Bounds the work on schemas with many unions inside unions. */
const MAX_STEPS = 20_000;

/**
 * How the second schema differs from the first. An input is compatible if it accepts every argument that the first
 * names and requires no more; an output, if it promises no less.
 */
export function compareSchemas(before: Schema | undefined, after: Schema | undefined, side: Side): Change[] {
  if (canonicalJson(before) === canonicalJson(after)) return [];
  if (!before || !after) return [{ isBreaking: !after, text: `The ${side} schema is ${after ? "new" : "gone"}.` }];
  return new Comparison(before, after, side).of(before, after, []);
}

class Comparison {
  readonly #roots: readonly [Schema, Schema];
  readonly #side: Side;
  /** The pairs that are being compared further up, which a recursive schema comes back to. */
  readonly #above: [Schema, Schema][] = [];
  #steps = 0;

  constructor(before: Schema, after: Schema, side: Side) {
    this.#roots = [before, after];
    this.#side = side;
  }

  of(first: unknown, second: unknown, path: Path): Change[] {
    const [before, after] = [asObject(first), asObject(second)];
    if (this.#above.some((pair) => pair[0] === before && pair[1] === after)) return [];
    if (++this.#steps > MAX_STEPS) return [this.#change(path, true, "is too intricate to compare")];
    this.#above.push([before, after]);
    const [a, b] = [followed(before, this.#roots[0]), followed(after, this.#roots[1])];
    const changes = isUnion(a) || isUnion(b) ? this.#unions(a, b, path) : this.#plain(a, b, path);
    this.#above.pop();
    const notes = NOTES.filter((note) => canonicalJson(a[note]) !== canonicalJson(b[note]));
    return [...changes, ...notes.map((note) => this.#change(path, false, `has ${became(note, a, b)}`))];
  }

  /** Each form that may be sent must be one that is taken. */
  #unions(before: Schema, after: Schema, path: Path): Change[] {
    const [olds, news] = [branchesOf(before), branchesOf(after)];
    const isInput = this.#side === "input";
    const changes = (isInput ? olds : news).flatMap((sent) => {
      const options = (isInput ? news : olds).map((taken) =>
        isInput ? this.of(sent, taken, path) : this.of(taken, sent, path),
      );
      return options.sort((a, b) => weightOf(a) - weightOf(b))[0] ?? [];
    });
    const hasMoreTakers = isInput ? news.length > olds.length : olds.length > news.length;
    return hasMoreTakers ? [...changes, this.#change(path, false, `has ${isInput ? "more" : "fewer"} forms`)] : changes;
  }

  #plain(before: Schema, after: Schema, path: Path): Change[] {
    const [sent, taken] = this.#side === "input" ? [before, after] : [after, before];
    const changes: Change[] = [];
    const check = (keyword: string, fits: boolean) => {
      if (comparable(before, keyword) === comparable(after, keyword)) return;
      changes.push(this.#change(path, !fits, `has ${became(keyword, before, after)}`));
    };
    check("type", taken.type === undefined || typesOf(sent).every((type) => takesType(taken, type)));
    const [values, allowed] = [valuesOf(sent), valuesOf(taken)];
    const fitsValues = !allowed || (values?.every((value) => allowed.includes(value)) ?? false);
    for (const keyword of ["enum", "const"]) check(keyword, fitsValues);
    for (const bound of LOWER_BOUNDS)
      check(bound, taken[bound] === undefined || Number(sent[bound]) >= Number(taken[bound]));
    for (const bound of UPPER_BOUNDS)
      check(bound, taken[bound] === undefined || Number(sent[bound]) <= Number(taken[bound]));
    for (const keyword of OPAQUE) check(keyword, taken[keyword] === undefined);
    if (Array.isArray(before.items) || Array.isArray(after.items)) check("items", taken.items === undefined);
    else if (before.items || after.items) changes.push(...this.of(before.items, after.items, [...path, "*"]));
    if (isObject(taken.additionalProperties) && sent.additionalProperties !== false) {
      changes.push(...this.of(before.additionalProperties, after.additionalProperties, [...path, "*"]));
    } else {
      // An object that names no fields is a map, and closing it refuses all that it held.
      const isMap = isObject(sent.additionalProperties) || (path.length > 0 && sent.properties === undefined);
      check("additionalProperties", taken.additionalProperties !== false || !isMap);
    }
    return [...changes, ...this.#fields(before, after, path)];
  }

  #fields(before: Schema, after: Schema, path: Path): Change[] {
    const [olds, news] = [asObject(before.properties), asObject(after.properties)];
    const [wasRequired, isRequired] = [asArray(before.required), asArray(after.required)];
    const names = new Set([...Object.keys(olds), ...Object.keys(news), ...wasRequired, ...isRequired].map(String));
    return [...names].flatMap((name) => {
      const at = [...path, name];
      const [was, is] = [wasRequired.includes(name), isRequired.includes(name)];
      // Also where any other field is tolerated: the server would ignore the argument, and do something else.
      if (Object.hasOwn(olds, name) && !Object.hasOwn(news, name)) return [this.#change(at, true, "is gone")];
      if (!Object.hasOwn(olds, name) && Object.hasOwn(news, name)) {
        return [this.#change(at, this.#side === "input" && is && !was, is ? "is new, and required" : "is new")];
      }
      const breaks = this.#side === "input" ? is : was;
      const requirement = was === is ? [] : [this.#change(at, breaks, is ? "is now required" : "is now optional")];
      return [...requirement, ...this.of(olds[name], news[name], at)];
    });
  }

  #change(path: Path, isBreaking: boolean, what: string): Change {
    const subject = path.length === 0 ? `The ${this.#side}` : `The ${this.#side} field ${fieldName(path)}`;
    return { isBreaking, text: `${subject} ${what}.` };
  }
}

/** With its `$ref`, and an `allOf` that only wraps one, replaced by what they stand for. */
export function followed(schema: Schema, root: Schema, depth = 0): Schema {
  const { $ref, allOf, ...rest } = schema;
  if (depth > 8) return schema;
  if (typeof $ref === "string" && $ref.startsWith("#")) {
    return followed(
      { ...asObject(atPointer(root, $ref.slice(1))), ...(allOf ? { allOf } : EMPTY), ...rest },
      root,
      depth + 1,
    );
  }
  return asArray(allOf).length === 1 && $ref === undefined
    ? followed({ ...asObject(asArray(allOf)[0]), ...rest }, root, depth + 1)
    : schema;
}

function isUnion({ anyOf, oneOf }: Schema): boolean {
  return Array.isArray(anyOf ?? oneOf);
}

function branchesOf({
  anyOf,
  oneOf,
  description: _description,
  title: _title,
  default: _default,
  ...shared
}: Schema): Schema[] {
  if (!Array.isArray(anyOf ?? oneOf))
    return Array.isArray(shared.type) ? shared.type.map((type) => ({ ...shared, type })) : [shared];
  const isBare = Object.keys(shared).length === 0;
  return asArray(anyOf ?? oneOf).map((branch) => (isBare ? asObject(branch) : { ...shared, ...asObject(branch) }));
}

function weightOf(changes: readonly Change[]): number {
  return changes.reduce(
    (sum, { isBreaking, text }) => sum + (isBreaking ? (text.includes("`type`") ? 1e6 : 1e3) : 1),
    0,
  );
}

function typesOf({ type }: Schema): unknown[] {
  return [type].flat();
}

function takesType(schema: Schema, type: unknown): boolean {
  return typesOf(schema).includes(type) || (type === "integer" && typesOf(schema).includes("number"));
}

function valuesOf(schema: Schema): string[] | undefined {
  if ("const" in schema) return [canonicalJson(schema.const)];
  return Array.isArray(schema.enum) ? schema.enum.map(canonicalJson) : undefined;
}

function comparable(schema: Schema, keyword: string): string | undefined {
  const value = schema[keyword];
  if (value === undefined) return undefined;
  return canonicalJson(keyword === "type" || keyword === "enum" ? [value].flat().map(canonicalJson).sort() : value);
}

function became(keyword: string, before: Schema, after: Schema): string {
  const [was, is] = [before, after].map(
    (schema) => schema[keyword] !== undefined && excerpt(canonicalJson(schema[keyword]), 120),
  );
  return is ? `\`${keyword}\` ${is}${was ? `, not ${was}` : " now"}` : `no \`${keyword}\` now (it was ${was})`;
}
