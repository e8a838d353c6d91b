import type { Caller } from "../../core/caller.js";
import { Cancellation } from "../../core/cancellation.js";
import type { Clock } from "../../core/clock.js";
import { addRequestHeaders, type ReceivedHeaders } from "../../wire/mcp/headers.js";
import type { Channel, ChannelEvents, Exchange } from "../channel.js";
import type { HttpClient } from "./http-client.js";
import type { Receiver } from "./http-transfer.js";
import { listenForNews } from "./news-stream.js";
import { POST_HEADERS, sendQuietly } from "./post.js";
import { ReplyReceiver, type ReplySource } from "./reply-receiver.js";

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

  get hasSessionId(): boolean {
    return this.#sessionHeaders.includes("mcp-session-id");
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

  listen(): Promise<void> {
    return listenForNews(this, this.#owner, this.#closing);
  }

  async close(): Promise<void> {
    if (this.#closing.cancelled) return;
    this.#closing.cancel();
    if (!this.hasSessionId) return;
    const goodbye = { method: "DELETE", headers: this.#sessionHeaders, caller: this.#owner() } as const;
    await sendQuietly(this.#client, goodbye, this.clock, GOODBYE_WAIT_MS);
  }
}
