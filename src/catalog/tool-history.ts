import type { JsonObject } from "../core/json.js";
import type { Runtime } from "../core/runtime.js";
import { type ArgumentPath, argumentPathsOf, isInside } from "../schema/argument-paths.js";
import type { Named } from "./names.js";
import { Remembered } from "./remembered.js";

const MAX_REMOVED = 256;

/** Every argument that one capability has had, each path as JSON text. */
type Known = readonly string[];

interface Paths {
  readonly present: ReadonlySet<string>;
  readonly maps: readonly ArgumentPath[];
}

/** What capabilities have been like, across restarts. */
export class ToolHistory {
  readonly #arguments: Remembered<Known>;
  readonly #namesByAlias: Remembered<string>;
  readonly #pathsOf = new WeakMap<object, Paths>();

  private constructor(args: Remembered<Known>, namesByAlias: Remembered<string>) {
    this.#arguments = args;
    this.#namesByAlias = namesByAlias;
  }

  static async open(runtime: Runtime): Promise<ToolHistory> {
    return new ToolHistory(await Remembered.open(runtime, "arguments"), await Remembered.open(runtime, "aliases"));
  }

  noteAlias({ name, alias }: Named): void {
    if (name !== (this.nameOf(alias) ?? alias)) this.#namesByAlias.update(alias, () => name);
  }

  /** The ledger knows a write by its name, which has to be found even while no server lists the alias. */
  nameOf(alias: string): string | undefined {
    return this.#namesByAlias.get(alias);
  }

  /**
   * Takes note of the schema's arguments, and gives those that the capability had before and has no more. Most servers
   * ignore an argument that they do not know, so one that was renamed, such as `dryRun`, would be dropped in silence.
   */
  removedFrom(namespace: string, capability: string, schema: Readonly<JsonObject>): ArgumentPath[] {
    const paths = this.#pathsOf.get(schema) ?? pathsOf(schema);
    this.#pathsOf.set(schema, paths);
    const { present, maps } = paths;
    const key = JSON.stringify([namespace, capability]);
    const before = this.#arguments.get(key) ?? [];
    const removed = before.filter((path) => !present.has(path));
    if (before.length - removed.length < present.size) {
      this.#arguments.update(key, (known = []) => [
        ...known.filter((path) => !present.has(path)).slice(-MAX_REMOVED),
        ...present,
      ]);
    }
    // Nothing can be said to be gone from an object that now takes any field.
    return removed.map((path) => JSON.parse(path)).filter((path) => !maps.some((map) => isInside(path, map)));
  }
}

function pathsOf(schema: Readonly<JsonObject>): Paths {
  const { named, maps } = argumentPathsOf(schema);
  return { present: new Set(named.map((path) => JSON.stringify(path))), maps };
}
