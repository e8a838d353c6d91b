import { type Call, createCall } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { asString, EMPTY } from "../core/json.js";
import type { Notification } from "../core/messages.js";
import { type Outcome, resultOf } from "../core/outcome.js";
import type { Session } from "./mcp/session.js";

/** Who waits for updates of which resource. The server is asked once for each, and again in each new session. */
export class Subscriptions {
  readonly #subscribers = new Map<string, Set<Call>>();

  get isEmpty(): boolean {
    return this.#subscribers.size === 0;
  }

  /** `current` gives the session of the moment, which at the subscription's end may be another one. */
  async add(call: Call, session: Session, current: () => Session | undefined): Promise<Outcome> {
    const uri = call.name;
    const outcome = this.#subscribers.has(uri) ? resultOf(EMPTY) : await session.subscribe(call);
    if (outcome.kind !== "result") return outcome;
    const subscribers = this.#subscribers.get(uri) ?? new Set();
    this.#subscribers.set(uri, subscribers.add(call));
    call.lifetime?.on(() => {
      subscribers.delete(call);
      if (subscribers.size > 0) return;
      this.#subscribers.delete(uri);
      current()?.unsubscribe(uri);
    });
    return outcome;
  }

  renew(session: Session, caller: Caller): void {
    for (const name of this.#subscribers.keys()) {
      void session.subscribe(createCall({ method: "resources/subscribe", name, caller }));
    }
  }

  /** A server may name a part of the resource that was subscribed to, such as a file in a folder. */
  deliver(notification: Notification): void {
    const updated = asString(notification.params?.uri) ?? "";
    for (const [uri, subscribers] of this.#subscribers) {
      const isPart = updated.startsWith(uri) && (uri.endsWith("/") || "/#?".includes(updated.charAt(uri.length)));
      if (isPart) for (const call of subscribers) call.notify(notification);
    }
  }
}
