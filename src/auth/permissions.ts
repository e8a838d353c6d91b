// A permission is `resource:action` or `resource:action:glob`. A capability's `requires` is one with `{fields}` in it.
import { asObject, type JsonObject } from "../core/json.js";
import { excerpt } from "../core/wording.js";
import { pathMatcher } from "./path-matcher.js";

const FIELD = /\{([^{}]+)\}/;
/** No file system takes a longer path, and matching a glob takes more than linear time. */
const MAX_VALUE_LENGTH = 4096;
const MAX_NEEDS = 10_000;

/** What a call needs: a `requires`, filled in. Its parts are plain text, never patterns. */
export type Need = readonly [resource: string, action: string, subject?: string];

export type Permission = (need: Need) => boolean;

export function partsOf(text: string): Need {
  const [resource = "", action = "*", ...rest] = text.split(":");
  return rest.length === 0 ? [resource, action] : [resource, action, rest.join(":")];
}

export function permissionOf(text: string): Permission {
  const [resource, action, glob] = partsOf(text);
  const coversSubject = glob === undefined || /^\*\*?$/.test(glob) ? undefined : pathMatcher(glob);
  return ([neededResource, neededAction, subject]) =>
    (resource === "*" || resource === neededResource) &&
    (action === "*" || action === neededAction) &&
    (!coversSubject || (subject !== undefined && coversSubject(subject)));
}

/** Why the permissions do not cover this `requires` for these arguments, if they do not. */
export function shortfall(
  template: string,
  args: Readonly<JsonObject>,
  held: readonly Permission[],
): string | undefined {
  let needs: string[][] = [[]];
  // Parted before it is filled, so that a colon in a value cannot move the boundaries.
  for (const part of partsOf(template)) {
    const fillings = filled(part as string, args);
    if (typeof fillings === "string") return `\`${template}\`, and ${fillings}`;
    if (needs.length * fillings.length > MAX_NEEDS) return `\`${template}\` for more than ${MAX_NEEDS} values`;
    needs = needs.flatMap((need) => fillings.map((filling) => [...need, filling]));
  }
  const uncovered = needs.find((need) => !held.some((permission) => permission(need as unknown as Need)));
  return uncovered && `\`${excerpt(uncovered.join(":"))}\``;
}

/** Each text that the part can become, or a clause that says why it cannot be filled. */
function filled(part: string, args: Readonly<JsonObject>): string[] | string {
  const match = FIELD.exec(part);
  if (!match) return [part];
  const [whole, field = ""] = match;
  const values = field
    .split(".")
    .reduce<unknown[]>((nodes, key) => nodes.flatMap((node) => ownField(node, key)), [args]);
  if (values.length === 0 || values.some((value) => value === undefined || value === null || value === ""))
    return `\`${field}\` is missing`;
  if (!values.every(isPlain)) return `\`${field}\` is not plain text`;
  const rests = filled(part.slice(match.index + whole.length), args);
  if (typeof rests === "string") return rests;
  if (values.length * rests.length > MAX_NEEDS) return `\`${field}\` has too many values`;
  return values.flatMap((value) => rests.map((rest) => `${part.slice(0, match.index)}${value}${rest}`));
}

/** An empty list counts as missing, also beside lists that are not empty. */
function ownField(node: unknown, key: string): unknown {
  const value = Object.hasOwn(asObject(node), key) ? asObject(node)[key] : undefined;
  return Array.isArray(value) && value.length === 0 ? undefined : value;
}

/** JSON text is not plain: validation may turn it into the list or the object that it spells. */
function isPlain(value: unknown): boolean {
  if (typeof value !== "string") return typeof value !== "object";
  return value.length <= MAX_VALUE_LENGTH && !/\p{Cc}|^\s*(\[\s*["[{\d\]-]|\{\s*["}])/u.test(value);
}
