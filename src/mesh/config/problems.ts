import type * as z from "zod";
import { ConfigError } from "../../core/errors.js";
import { asObject, type JsonObject } from "../../core/json.js";
import { didYouMean } from "../../core/wording.js";
import type { Document, Path } from "./document.js";

/** Collects what is wrong with a config, each thing with its file, line and key, so that one run reports it all. */
export class Problems {
  readonly warnings: string[] = [];
  readonly #errors: string[] = [];
  readonly #document: Document;

  constructor(document: Document) {
    this.#document = document;
  }

  error(path: Path, message: string): void {
    this.#errors.push(this.#describe(path, message));
  }

  warn(path: Path, message: string): void {
    this.warnings.push(this.#describe(path, message));
  }

  /** @throws ConfigError if there was any error. */
  settle(): void {
    if (this.#errors.length > 0) throw new ConfigError(this.#errors.join("\n"));
  }

  /**
   * The known keys of an object that may be another client's. A key that looks like a typo is an error. Any other
   * unknown key is an error in YAML, which only capmesh reads, and is otherwise passed to `ignored`. A key that begins
   * with `x-` is the user's own, such as a place for YAML anchors.
   */
  known(value: Readonly<JsonObject>, path: Path, keys: readonly string[], ignored?: (key: string) => void): JsonObject {
    for (const key of Object.keys(value).filter((key) => !keys.includes(key) && !key.startsWith("x-"))) {
      const suggestion = didYouMean(key, keys);
      if (suggestion || this.#document.format === "yaml") this.error([...path, key], `Unknown key.${suggestion}`);
      else ignored?.(key);
    }
    return Object.fromEntries(Object.entries(value).filter(([key, item]) => keys.includes(key) && item !== null));
  }

  /** The parsed value, or nothing after an error. `pathOf` gives the place in the file of a path in the value. */
  parse<Output>(schema: z.ZodType<Output>, value: unknown, pathOf: (path: Path) => Path): Output | undefined {
    const { data, error } = schema.safeParse(value);
    if (!error) return data;
    const ignorable = error.issues.find((issue) => issue.code === "custom" && issue.params?.ignorable);
    if (ignorable) {
      this.warn(pathOf(ignorable.path as Path), ignorable.message);
      return this.parse(schema, without(value, ignorable.path as Path), pathOf);
    }
    for (const issue of error.issues) this.#report(issue, schema, pathOf);
    return undefined;
  }

  #report(issue: z.core.$ZodIssue, root: z.ZodType, pathOf: (path: Path) => Path): void {
    const path = issue.path as Path;
    // Of a union's branches, the one that got furthest is the one that was meant.
    const deeper = issue.code === "invalid_union" ? issue.errors.flat().filter((inner) => inner.path.length > 0) : [];
    if (deeper.length > 0) {
      for (const inner of deeper) this.#report({ ...inner, path: [...path, ...inner.path] }, root, pathOf);
    } else if (issue.code === "unrecognized_keys") {
      for (const key of issue.keys)
        this.error(pathOf([...path, key]), `Unknown key.${didYouMean(key, keysAt(root, path))}`);
    } else
      this.error(pathOf(path), issue.message.replace(/^Invalid (input|option): e/, "E").replace("record", "object"));
  }

  #describe(path: Path, message: string): string {
    const sentence = /[.?]$/.test(message) ? message : `${message}.`;
    return [this.#document.locate?.(path), path.join("."), sentence].filter(Boolean).join(": ");
  }
}

function without(value: unknown, [key, ...rest]: Path): JsonObject {
  const { [key as string]: inner, ...others } = asObject(value);
  return rest.length === 0 ? others : { ...others, [key as string]: without(inner, rest) };
}

/** The keys that the schema allows in the object at this path. */
function keysAt(schema: z.core.$ZodType | undefined, path: Path): string[] {
  const definition = (schema as z.core.$ZodTypes | undefined)?._zod.def;
  switch (definition?.type) {
    case "optional":
      return keysAt(definition.innerType, path);
    case "union":
      return definition.options.flatMap((option) => keysAt(option, path));
    case "record":
      return keysAt(definition.valueType, path.slice(1));
    case "object":
      return path.length === 0
        ? Object.keys(definition.shape)
        : keysAt(definition.shape[path[0] as string], path.slice(1));
    default:
      return [];
  }
}
