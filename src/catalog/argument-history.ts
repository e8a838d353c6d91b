import { LRUCache } from "lru-cache";
import type { JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { RowChange, Table } from "../core/store.js";
import { type ArgumentPath, argumentPathsOf, isInside } from "../schema/argument-paths.js";

/** A server may make up names without end. Those that were listed longest ago are forgotten first. */
const MAX_CAPABILITIES = 4096;
const MAX_REMOVED = 256;

/** Every argument that one capability has had, each path as JSON text. */
type Known = readonly string[];

interface Paths {
  readonly present: ReadonlySet<string>;
  readonly maps: readonly ArgumentPath[];
}

/**
 * Remembers the arguments that capabilities have had, across restarts. Most servers ignore an argument that they do
 * not know, so one that was renamed, such as `dryRun`, would otherwise be dropped in silence.
 */
export class ArgumentHistory {
  readonly #runtime: Runtime;
  readonly #table: Table<Known>;
  readonly #known = new LRUCache<string, Known>({
    max: MAX_CAPABILITIES,
    dispose: (_, key, reason) => reason === "evict" && this.#save(key, () => null),
  });
  readonly #pathsOf = new WeakMap<object, Paths>();

  private constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#table = runtime.store.table("arguments");
  }

  static async open(runtime: Runtime): Promise<ArgumentHistory> {
    const history = new ArgumentHistory(runtime);
    for (const [key, known] of await history.#table.entries()) history.#known.set(key, known);
    return history;
  }

  /** Takes note of the schema's arguments, and gives those that the capability had before and has no more. */
  removedFrom(namespace: string, capability: string, schema: Readonly<JsonObject>): ArgumentPath[] {
    const paths = this.#pathsOf.get(schema) ?? pathsOf(schema);
    this.#pathsOf.set(schema, paths);
    const { present, maps } = paths;
    const key = JSON.stringify([namespace, capability]);
    const before = this.#known.get(key) ?? [];
    const removed = before.filter((path) => !present.has(path));
    if (before.length - removed.length < present.size) {
      const withPresent = (known: Known = []) => [
        ...known.filter((path) => !present.has(path)).slice(-MAX_REMOVED),
        ...present,
      ];
      this.#known.set(key, withPresent(before));
      this.#save(key, (stored) => ({ value: withPresent(stored) }));
    }
    // Nothing can be said to be gone from an object that now takes any field.
    return removed.map((path) => JSON.parse(path)).filter((path) => !maps.some((map) => isInside(path, map)));
  }

  #save(key: string, change: RowChange<Known>): void {
    this.#table
      .update(key, change)
      .catch((error) => this.#runtime.logger.warn({}, `Cannot store the tools' arguments: ${messageOf(error)}`));
  }
}

function pathsOf(schema: Readonly<JsonObject>): Paths {
  const { named, maps } = argumentPathsOf(schema);
  return { present: new Set(named.map((path) => JSON.stringify(path))), maps };
}
