import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Caller } from "../core/caller.js";
import type { Clock, Timer } from "../core/clock.js";
import { CLIENT_SESSION_IDLE_MS, MAX_CLIENT_SESSIONS } from "../core/limits.js";
import type { ClientSession } from "./client-session.js";

const SWEEP_MS = 60_000;

/** Legacy clients' sessions over HTTP. Most clients leave without closing theirs, so idle ones expire. */
export class SessionTable {
  readonly #clock: Clock;
  readonly #sessions = new LRUCache<string, { session: ClientSession; usedAt: number }>({
    max: MAX_CLIENT_SESSIONS,
    dispose: ({ session }) => session.end(),
  });
  #sweeper: Timer;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#sweeper = clock.later(SWEEP_MS, this.#sweep);
  }

  add(session: ClientSession): string {
    const id = randomUUID();
    this.#sessions.set(id, { session, usedAt: this.#clock.elapsed() });
    return id;
  }

  /** A session belongs to the caller that made it. To any other it does not exist. */
  get(id: string, caller: Caller): ClientSession | undefined {
    const entry = this.#sessions.get(id);
    if (entry?.session.caller.id !== caller.id) return undefined;
    entry.usedAt = this.#clock.elapsed();
    return entry.session;
  }

  delete(id: string): void {
    this.#sessions.delete(id);
  }

  close(): void {
    this.#sweeper.cancel();
    this.#sessions.clear();
  }

  readonly #sweep = (): void => {
    const now = this.#clock.elapsed();
    for (const [id, entry] of [...this.#sessions.entries()]) {
      if (!entry.session.isIdle) entry.usedAt = now;
      else if (now - entry.usedAt >= CLIENT_SESSION_IDLE_MS) this.#sessions.delete(id);
    }
    this.#sweeper = this.#clock.later(SWEEP_MS, this.#sweep);
  };
}
