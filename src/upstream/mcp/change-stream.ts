import { createCall } from "../../core/call.js";
import { Cancellation } from "../../core/cancellation.js";
import { within } from "../../core/clock.js";
import { deferred } from "../../core/deferred.js";
import { asObject, isEmpty, type JsonObject } from "../../core/json.js";
import type { Notification } from "../../core/messages.js";
import { LISTEN_FLAGS, SUBSCRIPTION_KEY } from "../../wire/mcp/protocol.js";
import { isOutOfReach } from "../faults.js";
import { keepOpen } from "../keep-open.js";
import type { Greeting } from "./handshake.js";
import type { SessionContext } from "./session.js";

/** How long to wait for a stream's acknowledgement, before which a change could go unnoticed. */
const ACKNOWLEDGE_MS = 500;

/** The `subscriptions/listen` stream on which a modern server announces changes. */
export class ChangeStream {
  /** The resources to hear of. A change takes effect with `reopen`. */
  readonly uris = new Set<string>();
  readonly #greeting: Greeting;
  readonly #context: SessionContext;
  /** The streams that are open, oldest first. Each serves until a newer one is acknowledged. */
  readonly #streams: Cancellation[] = [];
  #reopening: Promise<void> | undefined;
  #isClosed = false;

  constructor(greeting: Greeting, context: SessionContext) {
    this.#greeting = greeting;
    this.#context = context;
  }

  /** A stream's filter is fixed, so another filter takes another stream. Changes that come together share one. */
  reopen(): Promise<void> {
    this.#reopening ??= Promise.resolve().then(() => {
      this.#reopening = undefined;
      return this.#open(this.#filter());
    });
    return this.#reopening;
  }

  close(): void {
    this.#isClosed = true;
    this.#endOldest(this.#streams.length);
  }

  #filter(): JsonObject {
    const { capabilities } = this.#greeting;
    const filter: JsonObject = this.uris.size > 0 ? { resourceSubscriptions: [...this.uris] } : {};
    for (const [notice, flag] of LISTEN_FLAGS) {
      const [, feature = ""] = notice.split("/");
      if (asObject(capabilities[feature]).listChanged) filter[flag] = true;
    }
    return filter;
  }

  async #open(notifications: JsonObject): Promise<void> {
    if (this.#isClosed || isEmpty(notifications)) return this.#endOldest(this.#streams.length);
    const stream = new Cancellation();
    const acknowledged = deferred();
    const takeOver = () => {
      this.#endOldest(this.#streams.indexOf(stream));
      acknowledged.resolve();
    };
    this.#streams.push(stream);
    void this.#listen(notifications, stream, takeOver).then(acknowledged.resolve);
    await within(this.#context.clock, ACKNOWLEDGE_MS, acknowledged.promise);
    takeOver();
  }

  #listen(notifications: JsonObject, cancellation: Cancellation, acknowledged: () => void): Promise<void> {
    const { peer } = this.#greeting;
    const context = this.#context;
    let wasInterrupted = false;
    const notify = (notice: Notification) => {
      if (notice.method !== "notifications/subscriptions/acknowledged") return context.notified(withoutId(notice));
      acknowledged();
      // Changes may have passed unannounced meanwhile.
      if (wasInterrupted) context.reachable(undefined);
    };
    return keepOpen(context.clock, cancellation, async () => {
      const request = { method: "subscriptions/listen", params: { notifications }, caller: context.owner() };
      const outcome = await peer.request(createCall({ ...request, cancellation, notify }), "modern");
      wasInterrupted = true;
      if (peer.endedBy) return undefined;
      if (outcome.kind !== "fault") return 0;
      if (isOutOfReach(outcome)) context.reachable(outcome);
      const isRefused = outcome.delivery === "answered" || outcome.step === "handshake";
      return isRefused ? undefined : (outcome.retryAfterMs ?? 0);
    });
  }

  #endOldest(count: number): void {
    for (const stream of this.#streams.splice(0, count)) stream.cancel();
  }
}

function withoutId({ method, params }: Notification): Notification {
  const { [SUBSCRIPTION_KEY]: _, ...meta } = asObject(params?._meta);
  return { method, params: { ...params, _meta: isEmpty(meta) ? undefined : meta } };
}
