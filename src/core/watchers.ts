import type { Caller } from "./caller.js";
import type { Notification, Notify } from "./messages.js";

/** Who wants to hear what belongs to no call. */
export class Watchers {
  readonly #byCaller = new Map<string, Set<Notify>>();

  /** Returns the function that ends the watch. */
  add({ id }: Caller, notify: Notify): () => void {
    const watchers = this.#byCaller.get(id) ?? new Set();
    this.#byCaller.set(id, watchers.add(notify));
    return () => {
      if (watchers.delete(notify) && watchers.size === 0) this.#byCaller.delete(id);
    };
  }

  tell({ id }: Caller, notification: Notification): void {
    for (const notify of this.#byCaller.get(id) ?? []) notify(notification);
  }

  tellAll(notification: Notification): void {
    for (const watchers of this.#byCaller.values()) for (const notify of watchers) notify(notification);
  }
}
