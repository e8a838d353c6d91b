import type { Caller } from "../../core/caller.js";
import { Cancellation } from "../../core/cancellation.js";
import { backoffMs, type Clock, sleep, within } from "../../core/clock.js";
import { deferred } from "../../core/deferred.js";
import type { Fault } from "../../core/outcome.js";
import { readMessage } from "../../wire/json-rpc.js";
import { addRequestHeaders, type ReceivedHeaders } from "../../wire/mcp/headers.js";
import type { Channel, ChannelEvents, Exchange } from "../channel.js";
import { isEventStream } from "./body-reader.js";
import type { HttpClient } from "./http-client.js";
import type { Receiver } from "./http-transfer.js";
import { POST_HEADERS, sendQuietly } from "./post.js";
import { ReplyReceiver, type ReplySource } from "./reply-receiver.js";

/** How long a handshake waits for the optional GET stream. Some servers hold back its headers until its first event. */
const LISTEN_WAIT_MS = 200;
const GOODBYE_WAIT_MS = 1000;

export interface HttpChannelOptions {
  readonly client: HttpClient;
  /** Whose credentials go with the messages that belong to no call. */
  readonly owner: () => Caller;
  readonly clock: Clock;
}

/** Streamable HTTP, in both eras. */
export class StreamableChannel implements Channel, ReplySource {
  readonly transport = "http";
  readonly events: ChannelEvents;
  readonly clock: Clock;
  readonly #client: HttpClient;
  readonly #owner: () => Caller;
  readonly #closing = new Cancellation();
  /** A legacy session's id and revision. */
  readonly #sessionHeaders: string[] = [];

  constructor({ client, owner, clock }: HttpChannelOptions, events: ChannelEvents) {
    this.#client = client;
    this.#owner = owner;
    this.clock = clock;
    this.events = events;
  }

  request(exchange: Exchange): void {
    const { call } = exchange;
    const headers = [...POST_HEADERS];
    if (exchange.era === "modern") addRequestHeaders(headers, call);
    else headers.push(...this.#sessionHeaders);
    const request = { method: "POST", headers, body: exchange.text, caller: call.caller } as const;
    const receiver = new ReplyReceiver(exchange, this);
    exchange.transfer = call.target ? this.#client.call(request, receiver) : this.#client.send(request, receiver);
  }

  async post(text: string): Promise<void> {
    const headers = [...POST_HEADERS, ...this.#sessionHeaders];
    await sendQuietly(this.#client, { method: "POST", headers, body: text, caller: this.#owner() }, this.clock);
  }

  agree(version: string): void {
    this.#sessionHeaders.push("mcp-protocol-version", version);
  }

  initialized(headers: ReceivedHeaders): void {
    const id = headers["mcp-session-id"];
    if (typeof id === "string") this.#sessionHeaders.push("mcp-session-id", id);
  }

  openStream(caller: Caller, lastEventId: string | undefined, receiver: Receiver) {
    const headers = ["accept", "text/event-stream", ...this.#sessionHeaders];
    if (lastEventId !== undefined) headers.push("last-event-id", lastEventId);
    return this.#client.send({ method: "GET", headers, caller }, receiver);
  }

  async listen(): Promise<void> {
    const firstAnswer = deferred();
    void this.#keepListening(firstAnswer.resolve);
    await within(this.clock, LISTEN_WAIT_MS, firstAnswer.promise);
  }

  async close(): Promise<void> {
    if (this.#closing.cancelled) return;
    this.#closing.cancel();
    if (!this.#sessionHeaders.includes("mcp-session-id")) return;
    const goodbye = { method: "DELETE", headers: this.#sessionHeaders, caller: this.#owner() } as const;
    await sendQuietly(this.#client, goodbye, this.clock, GOODBYE_WAIT_MS);
  }

  async #keepListening(answered: () => void): Promise<void> {
    let wasOpen = false;
    let wasUnreachable = false;
    let lastEventId: string | undefined;
    let retryMs = 0;
    for (let failures = 1; !this.#closing.cancelled; failures++) {
      const over = deferred<Fault | undefined>();
      const transfer = this.openStream(this.#owner(), lastEventId, {
        onAccepted: (headers) => {
          wasOpen = isEventStream(headers);
          if (wasUnreachable) this.events.reachable(undefined);
          wasUnreachable = false;
          answered();
        },
        onEvent: ({ id, data }) => {
          lastEventId = id ?? lastEventId;
          failures = 1;
          if (data !== "") this.events.message(readMessage(data));
        },
        onRetry: (delayMs) => {
          retryMs = delayMs;
        },
        onEnd: () => over.resolve(undefined),
        onFailure: over.resolve,
      });
      const cause = await this.#closing.race(over.promise);
      transfer.abort();
      answered();
      // A server that never gave a stream offers none. One that gave it and now knows nothing of us has restarted.
      if (!wasOpen && (cause === undefined || (cause.status !== undefined && cause.status < 500))) return;
      if (cause?.status === 404) return this.events.ended(cause);
      if (cause?.status === 400) return this.events.reachable(cause);
      if (cause?.delivery === "unsent" && cause.status === undefined) {
        wasUnreachable = true;
        this.events.reachable(cause);
      }
      await sleep(this.clock, Math.max(retryMs, backoffMs(this.clock, failures, 200, 5000)), this.#closing);
    }
  }
}
