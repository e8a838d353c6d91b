import type { Clock } from "../../core/clock.js";
import type { HeaderList } from "../http/credentials.js";

/** How long it takes at most until a sign-in by another process replaces one that still works. */
const KEEP_MS = 2000;

const filled = new Set<HeaderCache>();

/** Makes a sign-in take effect in this process at once. */
export function clearHeaderCaches(): void {
  for (const cache of filled) cache.clear();
}

/** Keeps the store off the path of a call. A timer empties it, so a call reads no clock and it cannot grow for long. */
export class HeaderCache {
  readonly #lists = new Map<string, HeaderList | Promise<HeaderList>>();
  readonly #clock: Clock;
  readonly #load: (owner: string) => Promise<HeaderList>;

  constructor(clock: Clock, load: (owner: string) => Promise<HeaderList>) {
    this.#clock = clock;
    this.#load = load;
  }

  get(owner: string): HeaderList | Promise<HeaderList> {
    return this.#lists.get(owner) ?? this.#fill(owner);
  }

  clear(): void {
    this.#lists.clear();
  }

  #fill(owner: string): Promise<HeaderList> {
    const loading = this.#load(owner);
    this.#lists.set(owner, loading);
    loading.then(
      (list) => this.#lists.get(owner) === loading && this.#lists.set(owner, list),
      () => this.#lists.delete(owner),
    );
    if (!filled.has(this)) {
      filled.add(this);
      this.#clock.later(KEEP_MS, () => {
        filled.delete(this);
        this.clear();
      });
    }
    return loading;
  }
}
