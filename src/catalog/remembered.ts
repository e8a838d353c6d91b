import { LRUCache } from "lru-cache";
import { messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { RowChange, Table } from "../core/store.js";

/** A server may make up names without end. Those that were listed longest ago are forgotten first. */
const MAX_ROWS = 4096;

/** A table of facts about tools that is read from memory, and written to the store in the background. */
export class Remembered<Value extends NonNullable<unknown>> {
  readonly #runtime: Runtime;
  readonly #table: Table<Value>;
  readonly #rows = new LRUCache<string, Value>({
    max: MAX_ROWS,
    dispose: (_, key, reason) => reason === "evict" && this.#save(key, () => null),
  });

  private constructor(runtime: Runtime, table: string) {
    this.#runtime = runtime;
    this.#table = runtime.store.table(table);
  }

  static async open<Value extends NonNullable<unknown>>(runtime: Runtime, table: string): Promise<Remembered<Value>> {
    const remembered = new Remembered<Value>(runtime, table);
    for (const [key, value] of await remembered.#table.entries()) remembered.#rows.set(key, value);
    return remembered;
  }

  get(key: string): Value | undefined {
    return this.#rows.get(key);
  }

  /** `change` is also given the stored value, which another process may have changed. */
  update(key: string, change: (before: Value | undefined) => Value): void {
    this.#rows.set(key, change(this.#rows.get(key)));
    this.#save(key, (stored) => ({ value: change(stored) }));
  }

  #save(key: string, change: RowChange<Value>): void {
    this.#table
      .update(key, change)
      .catch((error) => this.#runtime.logger.warn({}, `Cannot store the tools' history: ${messageOf(error)}`));
  }
}
