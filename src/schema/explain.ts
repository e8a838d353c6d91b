// Validation errors in words that a person or a model can act on. They never quote the value, which may be a secret.
import type { ErrorObject } from "ajv";
import { asArray, asObject, isEmpty } from "../core/json.js";
import { didYouMean, excerpt } from "../core/wording.js";
import { pathOf } from "./subschemas.js";

export function explain(errors: readonly ErrorObject[]): string {
  // The last error is the outermost. The ones before it say why each branch of a union failed.
  const last = errors.at(-1) as ErrorObject;
  const branches = errors.slice(0, -1).filter(({ keyword }) => keyword !== "anyOf" && keyword !== "oneOf");
  if (branches.length === 0) return sentenceOf(last);
  if (branches.every(({ keyword, instancePath }) => keyword === "type" && instancePath === last.instancePath)) {
    return wrongType(last, branches);
  }
  const reasons = new Set(branches.slice(0, 4).map(sentenceOf));
  return `${fieldOf(last)} has none of the allowed forms: ${[...reasons].join(" Or: ")}`;
}

export function fieldName(path: readonly PropertyKey[]): string {
  const parts = path.map(String).map((key, index) => (/^\d+$/.test(key) ? `[${key}]` : index > 0 ? `.${key}` : key));
  return path.length === 0 ? "The value" : `\`${excerpt(parts.join(""))}\``;
}

function sentenceOf(error: ErrorObject): string {
  const { keyword, params, parentSchema, data } = error;
  const known = Object.keys(asObject(parentSchema?.properties));
  switch (keyword) {
    case "type":
      return wrongType(error, [error]);
    case "required": {
      const given = Object.keys(asObject(data)).filter((name) => asObject(data)[name] !== undefined);
      const missing = asArray(parentSchema?.required).filter((name) => !given.includes(String(name)));
      const unknown = given.find((name) => !known.includes(name));
      const sentences = missing.map((name) => {
        const { type } = asObject(asObject(parentSchema?.properties)[String(name)]);
        return `${fieldOf(error, String(name))} is required${type ? ` (${[type].flat().join(" or ")})` : ""}.`;
      });
      if (unknown !== undefined && known.length > 0) sentences.push(unknownField(error, unknown, known));
      return sentences.join(" ");
    }
    case "additionalProperties":
    case "unevaluatedProperties":
      return unknownField(error, params.additionalProperty ?? params.unevaluatedProperty, known);
    case "enum":
    case "const": {
      const allowed: unknown[] = params.allowedValues ?? [params.allowedValue];
      const list = excerpt(allowed.map((value) => JSON.stringify(value)).join(", "), 500);
      return `${fieldOf(error)} must be ${allowed.length > 1 ? "one of " : ""}${list}.`;
    }
    case "not":
    case "false schema":
      return `${fieldOf(error)} is not allowed${isEmpty(asObject(error.schema)) ? "" : " to have this value"}.`;
    default:
      return `${fieldOf(error)} ${error.message?.replace("NOT", "not")}.`;
  }
}

function wrongType(at: ErrorObject, errors: readonly ErrorObject[]): string {
  const expected = new Set(errors.flatMap(({ params }) => params.type));
  const actual = at.data === null ? "null" : Array.isArray(at.data) ? "array" : typeof at.data;
  return `${fieldOf(at)} must be of type ${[...expected].join(" or ")}, not ${actual}.`;
}

function unknownField(error: ErrorObject, name: string, known: readonly string[]): string {
  const expected = known.length > 0 ? ` Expected: ${excerpt(known.join(", "), 500)}.` : "";
  return `${fieldOf(error, name)} is not a known field.${didYouMean(name, known) || expected}`;
}

function fieldOf({ instancePath }: ErrorObject, ...below: string[]): string {
  return fieldName([...pathOf(instancePath), ...below]);
}
