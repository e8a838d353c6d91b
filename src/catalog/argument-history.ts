import type { JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { Table } from "../core/store.js";
import { type ArgumentPath, argumentPathsOf } from "../schema/argument-paths.js";

/** Every argument that each capability of one namespace has had, each path as JSON text. */
type Known = Record<string, readonly string[]>;

/**
 * Remembers the arguments that capabilities have had, across restarts. Most servers ignore an argument that they do
 * not know, so one that was renamed, such as `dryRun`, would otherwise be dropped in silence.
 */
export class ArgumentHistory {
  readonly #runtime: Runtime;
  readonly #table: Table<Known>;
  readonly #known = new Map<string, Map<string, readonly string[]>>();
  readonly #pathsOf = new WeakMap<object, ReadonlySet<string>>();
  readonly #unsaved = new Set<string>();

  private constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#table = runtime.store.table("arguments");
  }

  static async open(runtime: Runtime): Promise<ArgumentHistory> {
    const history = new ArgumentHistory(runtime);
    for (const [namespace, known] of await history.#table.entries())
      history.#known.set(namespace, new Map(Object.entries(known)));
    return history;
  }

  /** Takes note of the schema's arguments, and gives those that the capability had before and has no more. */
  removedFrom(namespace: string, capability: string, schema: Readonly<JsonObject>): ArgumentPath[] {
    const present = this.#pathsOf.get(schema) ?? new Set(argumentPathsOf(schema).map((path) => JSON.stringify(path)));
    this.#pathsOf.set(schema, present);
    const known = this.#known.get(namespace) ?? new Map<string, readonly string[]>();
    const before = known.get(capability) ?? [];
    const removed = before.filter((path) => !present.has(path));
    if (before.length - removed.length < present.size) {
      this.#known.set(namespace, known.set(capability, [...removed, ...present]));
      this.#saveSoon(namespace);
    }
    // A schema that names nothing takes anything, so nothing can be said to be gone from it.
    return schema.properties === undefined && present.size === 0 ? [] : removed.map((path) => JSON.parse(path));
  }

  #saveSoon(namespace: string): void {
    if (this.#unsaved.has(namespace)) return;
    this.#unsaved.add(namespace);
    queueMicrotask(() => {
      this.#unsaved.delete(namespace);
      const known = [...(this.#known.get(namespace) ?? [])];
      const merged = (stored: Known = {}) => {
        const union = known.map(([name, paths]) => [
          name,
          [...new Set([...(Object.hasOwn(stored, name) ? (stored[name] ?? []) : []), ...paths])],
        ]);
        return { value: { ...stored, ...Object.fromEntries(union) } };
      };
      this.#table
        .update(namespace, merged)
        .catch((error) => this.#runtime.logger.warn({}, `Cannot store the tools' arguments: ${messageOf(error)}`));
    });
  }
}
