// Whether one keyword of a schema lets through all that another schema allows. In doubt it does not.
import { canonicalJson } from "../core/digest.js";
import { asArray, asObject } from "../core/json.js";
import type { Schema } from "./flatten.js";

type Fits = (sent: Schema, taken: Schema, keyword: string) => boolean;

const fitsType: Fits = (sent, taken) =>
  taken.type === undefined || valuesOf(sent)?.length === 0 || typesOf(sent).every((type) => takesType(taken, type));

const fitsValues: Fits = (sent, taken) => {
  const allowed = valuesOf(taken);
  return !allowed || (valuesOf(sent)?.every((value) => allowed.includes(value)) ?? false);
};

/** Draft 4 has flags where later drafts have exclusive bounds. */
function fitsBound(direction: 1 | -1): Fits {
  return (sent, taken, keyword) => {
    const [own, limit] = [sent[keyword], taken[keyword]];
    if (limit === undefined || limit === false) return true;
    return limit !== true && typeof own !== "boolean" && (Number(own) - Number(limit)) * direction >= 0;
  };
}

const fitsIfDropped: Fits = (_sent, taken, keyword) => taken[keyword] === undefined;

/** For a keyword that changes what others mean, so that even dropping it can refuse a value. */
const neverFits: Fits = () => false;

const each = (fits: Fits, keywords: string) => keywords.split(" ").map((keyword) => [keyword, fits] as const);

/** For each keyword that is compared as a whole: whether it fits, given that it differs. */
export const CONSTRAINTS: readonly (readonly [string, Fits])[] = [
  ...each(fitsType, "type nullable"),
  ...each(fitsValues, "enum const"),
  ...each(fitsBound(1), "minimum exclusiveMinimum minLength minItems minProperties"),
  ...each(fitsBound(-1), "maximum exclusiveMaximum maxLength maxItems maxProperties"),
  ...each(fitsIfDropped, "pattern format multipleOf uniqueItems not if then else contains maxContains propertyNames"),
  ...each(fitsIfDropped, "dependencies dependentRequired dependentSchemas"),
  ...each(fitsIfDropped, "additionalItems unevaluatedItems unevaluatedProperties"),
  ...each(neverFits, "prefixItems patternProperties minContains allOf $ref $dynamicRef"),
];

/** Whether no value can pass both, by their types, their values, or a required field that tells them apart. */
export function areDisjoint(a: Schema, b: Schema, fieldOf: (node: unknown) => Schema): boolean {
  const sharesType = (x: Schema, y: Schema) => typesOf(x).some((type) => takesType(y, type));
  const differInValue = (x: Schema, y: Schema) => valuesOf(x)?.every((value) => valuesOf(y)?.includes(value) === false);
  if (a.type && b.type && !sharesType(a, b) && !sharesType(b, a)) return true;
  if (differInValue(a, b)) return true;
  const inBoth = asArray(a.required).filter((name) => asArray(b.required).includes(name)) as string[];
  const field = (schema: Schema, name: string) => fieldOf(asObject(schema.properties)[name]);
  return (
    (a.type === "object" || b.type === "object") && inBoth.some((name) => differInValue(field(a, name), field(b, name)))
  );
}

function typesOf({ type, nullable }: Schema): unknown[] {
  return [type, nullable === true ? "null" : []].flat();
}

function takesType(schema: Schema, type: unknown): boolean {
  return typesOf(schema).includes(type) || (type === "integer" && typesOf(schema).includes("number"));
}

function valuesOf(schema: Schema): string[] | undefined {
  const listed = Array.isArray(schema.enum) ? schema.enum.map(canonicalJson) : undefined;
  return "const" in schema ? [canonicalJson(schema.const)].filter((value) => listed?.includes(value) ?? true) : listed;
}
