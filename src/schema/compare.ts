import { canonicalJson } from "../core/digest.js";
import { asArray, asObject, isObject } from "../core/json.js";
import { excerpt } from "../core/wording.js";
import { areDisjoint, CONSTRAINTS } from "./constraints.js";
import { fieldName } from "./explain.js";
import { flattened, formsOf, isUnion, NOTES, referredBy, type Schema } from "./flatten.js";

export interface Change {
  /** Whether a caller that was written for the first schema can fail, or be misread, under the second. */
  readonly isBreaking: boolean;
  readonly text: string;
  /** The same with no value quoted, where `text` quotes one. */
  readonly gist?: string;
}

type Side = "input" | "output";
type Path = readonly string[];

/** These bound the work on schemas with many unions inside unions, and on those that are made of themselves. */
const MAX_STEPS = 20_000;
const MAX_DEPTH = 64;

/**
 * How the second schema differs from the first. An input is compatible if it accepts every argument that the first
 * names and requires no more; an output, if it promises no less. What cannot be shown to be compatible is breaking.
 */
export function compareSchemas(before: Schema | undefined, after: Schema | undefined, side: Side): Change[] {
  if (canonicalJson(before) === canonicalJson(after)) return [];
  if (!before || !after) return [{ isBreaking: !after, text: `The ${side} schema is ${after ? "new" : "gone"}.` }];
  const changes = new Comparison(before, after, side).of(before, after, []);
  // The forms of a union share their changes.
  return [...new Map(changes.map((change) => [`${change.isBreaking} ${change.text}`, change])).values()];
}

class Comparison {
  readonly #roots: readonly [Schema, Schema];
  readonly #side: Side;
  /** The pairs that are being compared further up, which a recursive schema comes back to. */
  readonly #above: [unknown, unknown][] = [];
  #steps = 0;

  constructor(before: Schema, after: Schema, side: Side) {
    this.#roots = [before, after];
    this.#side = side;
  }

  of(first: unknown, second: unknown, path: Path): Change[] {
    if (this.#above.some((pair) => pair[0] === first && pair[1] === second)) return [];
    if (++this.#steps > MAX_STEPS || this.#above.length > MAX_DEPTH)
      return [this.#change([], true, "is too intricate to compare")];
    this.#above.push([first, second]);
    const [before, after] = [flattened(first, this.#roots[0]), flattened(second, this.#roots[1])];
    const changes =
      isUnion(before) || isUnion(after) ? this.#unions(before, after, path) : this.#plain(before, after, path);
    this.#above.pop();
    const notes = NOTES.filter((note) => canonicalJson(before[note]) !== canonicalJson(after[note]));
    return [...changes, ...notes.map((note) => this.#keywordChange(path, false, note, before, after))];
  }

  /** Turns before and after into what is sent and what takes it, and back. */
  #oriented<Each>(first: Each, second: Each): [Each, Each] {
    return this.#side === "input" ? [first, second] : [second, first];
  }

  /** Each form that may be sent must be one that is taken. */
  #unions(before: Schema, after: Schema, path: Path): Change[] {
    const [sents, takers] = this.#oriented(formsOf(before), formsOf(after));
    const changes = sents.flatMap((sent) => {
      const options = takers.map((taken) => this.of(...this.#oriented(sent, taken), path));
      return options.sort((a, b) => weightOf(a) - weightOf(b))[0] ?? [this.#change(path, true, "has no form left")];
    });
    if (this.#mayOverlap(this.#oriented(before, after)[1]) && !this.#isSame("oneOf", before, after))
      return [...changes, this.#change(path, true, "has another `oneOf`, whose forms may overlap")];
    const count = `has ${this.#side === "input" ? "more" : "fewer"} forms`;
    return takers.length > sents.length ? [...changes, this.#change(path, false, count)] : changes;
  }

  /** `oneOf` refuses a value that fits two of its forms, so there even a form that takes more can break. */
  #mayOverlap(taken: Schema): boolean {
    if (taken.anyOf || !taken.oneOf) return false;
    const read = (node: unknown) => flattened(node, this.#oriented(...this.#roots)[1]);
    const forms = formsOf(taken).map(read);
    return forms.some((form, index) => forms.slice(0, index).some((other) => !areDisjoint(form, other, read)));
  }

  #plain(before: Schema, after: Schema, path: Path): Change[] {
    const [sent, taken] = this.#oriented(before, after);
    const check = (keyword: string, fits: () => boolean) =>
      this.#isSame(keyword, before, after) ? [] : [this.#keywordChange(path, !fits(), keyword, before, after)];
    const inside = (keyword: string) => this.of(before[keyword], after[keyword], [...path, "*"]);
    const isTuple = Array.isArray(before.items) || Array.isArray(after.items);
    const hasItems = before.items !== undefined || after.items !== undefined;
    return [
      ...CONSTRAINTS.flatMap(([keyword, fits]) => check(keyword, () => fits(sent, taken, keyword))),
      ...(isTuple ? check("items", () => taken.items === undefined) : hasItems ? inside("items") : []),
      ...(isObject(taken.additionalProperties) && sent.additionalProperties !== false
        ? inside("additionalProperties")
        : check("additionalProperties", () => taken.additionalProperties !== false || !isMap(sent, path))),
      ...this.#fields(before, after, path),
    ];
  }

  #fields(before: Schema, after: Schema, path: Path): Change[] {
    const [olds, news] = [asObject(before.properties), asObject(after.properties)];
    const [wasRequired, isRequired] = [asArray(before.required), asArray(after.required)];
    const names = new Set([...Object.keys(olds), ...Object.keys(news), ...wasRequired, ...isRequired]);
    return [...names]
      .filter((name) => typeof name === "string")
      .flatMap((name) => {
        const at = [...path, name];
        const [wasNamed, isNamed] = [Object.hasOwn(olds, name), Object.hasOwn(news, name)];
        const [was, is] = [wasRequired.includes(name), isRequired.includes(name)];
        // Also where any other field is tolerated: the server would ignore the argument, and do something else.
        if (wasNamed && !isNamed) return [this.#change(at, true, "is gone")];
        const breaks = this.#side === "input" ? is : was;
        if (isNamed && !wasNamed && !was)
          return [
            this.#change(at, breaks, is ? "is new, and required" : "is new"),
            ...this.#outOfMap(before, news[name], at),
          ];
        const requirement = was === is ? [] : [this.#change(at, breaks, is ? "is now required" : "is now optional")];
        return [...requirement, ...(isNamed ? this.of(wasNamed ? olds[name] : undefined, news[name], at) : [])];
      });
  }

  /** A new field of a map with typed values was already one of its keys. */
  #outOfMap({ additionalProperties: values }: Schema, field: unknown, path: Path): Change[] {
    const isTyped = isObject(values) && Object.keys(values).length > 0;
    return isTyped ? this.of(values, field, path).filter(({ isBreaking }) => isBreaking) : [];
  }

  #isSame(keyword: string, before: Schema, after: Schema): boolean {
    if (before[keyword] === undefined || after[keyword] === undefined) return before[keyword] === after[keyword];
    return meaningOf(keyword, before, this.#roots[0]) === meaningOf(keyword, after, this.#roots[1]);
  }

  #keywordChange(path: Path, isBreaking: boolean, keyword: string, before: Schema, after: Schema): Change {
    const [was, is] = [before, after].map(
      (schema) => schema[keyword] !== undefined && excerpt(canonicalJson(schema[keyword]), 120),
    );
    const { text: gist } = this.#change(path, isBreaking, `has another \`${keyword}\``);
    if (was === is) return { isBreaking, text: gist };
    const what = is ? `\`${keyword}\` ${is}${was ? `, not ${was}` : " now"}` : `no \`${keyword}\` now (it was ${was})`;
    return { ...this.#change(path, isBreaking, `has ${what}`), gist };
  }

  #change(path: Path, isBreaking: boolean, what: string): Change {
    const subject = path.length === 0 ? `The ${this.#side}` : `The ${this.#side} field ${fieldName(path)}`;
    return { isBreaking, text: `${subject} ${what}.` };
  }
}

/** Whether an object is meant to hold fields that it does not describe, all of which closing it would refuse. */
function isMap({ properties, additionalProperties, required }: Schema, path: Path): boolean {
  const isDescribed = (name: unknown) => typeof name === "string" && Object.hasOwn(asObject(properties), name);
  return isObject(additionalProperties) || (path.length > 0 && !properties) || !asArray(required).every(isDescribed);
}

function meaningOf(keyword: string, schema: Schema, root: Schema): string {
  const value = schema[keyword];
  if (keyword === "type" || keyword === "enum") return canonicalJson([value].flat().map(canonicalJson).sort());
  return canonicalJson([value, referredBy({ [keyword]: value }, root)]);
}

/** Of several forms, the one with the lightest changes is taken to be the same form. */
function weightOf(changes: readonly Change[]): number {
  return changes.reduce(
    (sum, { isBreaking, text }) => sum + (isBreaking ? (text.includes("`type`") ? 1e6 : 1e3) : 1),
    0,
  );
}
