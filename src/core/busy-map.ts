const SETS_PER_TABLE = 256;

/**
 * A Map for entries that come and go with each call. V8 links every table that a Map or Set discards to its successor,
 * so once one table has grown old, every later entry, and all that it points to, survives until a full collection.
 * Moving to a new Map now and then cuts that chain.
 */
export class BusyMap<Key, Value> {
  #entries = new Map<Key, Value>();
  #sets = 0;

  get size(): number {
    return this.#entries.size;
  }

  get(key: Key): Value | undefined {
    return this.#entries.get(key);
  }

  set(key: Key, value: Value): void {
    if (++this.#sets > SETS_PER_TABLE + this.#entries.size * 8) {
      this.#entries = new Map(this.#entries);
      this.#sets = 0;
    }
    this.#entries.set(key, value);
  }

  delete(key: Key): void {
    this.#entries.delete(key);
  }

  /** A copy, oldest first. */
  values(): Value[] {
    return [...this.#entries.values()];
  }
}
