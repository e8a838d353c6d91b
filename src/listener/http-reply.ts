import type { IncomingMessage, ServerResponse } from "node:http";
import { BusyMap } from "../core/busy-map.js";
import type { Origin } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import type { Clock, Timer } from "../core/clock.js";
import { MAX_UNREAD_BYTES } from "../core/limits.js";
import type { ReceivedHeaders } from "../wire/mcp/headers.js";
import type { Admitted } from "./admission.js";
import type { Inbound, Reply } from "./inbound.js";

const TICK_MS = 250;
/** A reply that takes this many ticks becomes a stream, so that a proxy sees a first byte and does not time out. */
const TICKS_TO_STREAM = 3;
const TICKS_TO_COMMENT = 15_000 / TICK_MS;

const STREAM_HEADERS = ["content-type", "text/event-stream", "cache-control", "no-cache", "x-accel-buffering", "no"];

/** One HTTP response: plain JSON if the reply is all that there is to say, else a stream of events. */
export class HttpReply implements Inbound {
  readonly caller: Caller;
  readonly origin: Origin;
  readonly headers: ReceivedHeaders;
  readonly cancellation = new Cancellation();
  readonly response: ServerResponse;
  readonly #startedAt = performance.now();
  #ticks = 0;

  constructor(request: IncomingMessage, response: ServerResponse, { caller, origin }: Admitted) {
    this.caller = caller;
    this.origin = origin;
    this.headers = request.headers;
    this.response = response;
  }

  send(text: string): boolean {
    return this.#write(`event: message\ndata: ${text}\n\n`);
  }

  /** Sends a comment, which opens the stream if it is not yet open. */
  keepAlive(): boolean {
    return this.#write(":\n\n");
  }

  finish({ text, status, retryAfterMs }: Reply): void {
    const { response } = this;
    if (response.headersSent) {
      response.end(`event: message\ndata: ${text}\n\n`);
      return;
    }
    const headers = [
      "content-type",
      "application/json",
      "content-length",
      `${Buffer.byteLength(text)}`,
      "x-process-time",
      this.#seconds(),
    ];
    if (retryAfterMs !== undefined) headers.push("retry-after", `${Math.ceil(retryAfterMs / 1000)}`);
    // `end(text)` would queue an empty chunk behind the text, and two chunks take Node's slower, vectored write.
    response.writeHead(status, headers).cork();
    response.write(text);
    response.uncork();
    response.end();
  }

  tick(): void {
    this.#ticks++;
    if (this.#ticks === TICKS_TO_STREAM || this.#ticks % TICKS_TO_COMMENT === 0) this.keepAlive();
  }

  #seconds(): string {
    return `${Math.round((performance.now() - this.#startedAt) * 1000) / 1e6}`;
  }

  #write(event: string): boolean {
    const { response } = this;
    if (response.writableEnded || response.destroyed) return false;
    if (!response.headersSent) {
      if (!this.headers.accept?.includes("text/event-stream")) return false;
      response.writeHead(200, [...STREAM_HEADERS, "x-process-time", this.#seconds()]);
    }
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
    else response.write(event);
    return !response.destroyed;
  }
}

/** The responses that are open. One timer keeps them all alive, which is cheaper than a timer for each. */
export class OpenReplies {
  readonly all = new BusyMap<HttpReply, HttpReply>();
  readonly #clock: Clock;
  #timer: Timer | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(reply: HttpReply): void {
    this.all.set(reply, reply);
    this.#timer ??= this.#clock.later(TICK_MS, this.#tick);
  }

  readonly #tick = (): void => {
    for (const reply of this.all.values()) reply.tick();
    this.#timer = this.all.size > 0 ? this.#clock.later(TICK_MS, this.#tick) : undefined;
  };
}
