/**
 * Tells work that it is no longer wanted. It does an AbortController's job at a fraction of the cost, which matters
 * because each call and each attempt has one.
 */
export class Cancellation {
  cancelled = false;
  /** Whether it came from a closed connection. The client may then still want the result, and come back for it. */
  byDisconnect = false;
  #listeners: (() => void)[] | undefined;
  #controller: AbortController | undefined;

  cancel(): void {
    if (this.cancelled) return;
    this.cancelled = true;
    const listeners = this.#listeners ?? [];
    this.#listeners = undefined;
    for (const listener of listeners) listener();
    this.#controller?.abort();
  }

  /** Calls the listener once: now, if the work is already cancelled. */
  on(listener: () => void): void {
    if (this.cancelled) listener();
    else if (this.#listeners) this.#listeners.push(listener);
    else this.#listeners = [listener];
  }

  off(listener: () => void): void {
    const at = this.#listeners?.lastIndexOf(listener) ?? -1;
    if (at >= 0) this.#listeners?.splice(at, 1);
  }

  /** For code outside capmesh; made on first use. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.cancelled) this.#controller.abort();
    return this.#controller.signal;
  }

  /** Settles as the work does, or with `undefined` once this is cancelled. The work itself goes on. */
  race<Value>(work: Promise<Value>): Promise<Value | undefined> {
    return new Promise((resolve, reject) => {
      const giveUp = () => resolve(undefined);
      this.on(giveUp);
      work.then(resolve, reject).finally(() => this.off(giveUp));
    });
  }
}
