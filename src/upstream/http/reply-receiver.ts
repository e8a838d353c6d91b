import type { EventSourceMessage } from "eventsource-parser";
import type { Caller } from "../../core/caller.js";
import type { Clock, Timer } from "../../core/clock.js";
import type { Fault } from "../../core/outcome.js";
import { excerpt } from "../../core/wording.js";
import { INVALID_PARAMS, type Invalid, METHOD_NOT_FOUND, readMessage } from "../../wire/json-rpc.js";
import type { ReceivedHeaders } from "../../wire/mcp/headers.js";
import { isModernError } from "../../wire/mcp/protocol.js";
import type { ChannelEvents, Exchange, Transfer } from "../channel.js";
import { unreachable } from "../faults.js";
import { readServerMessage } from "../server-message.js";
import { isEventStream } from "./body-reader.js";
import type { Receiver } from "./http-transfer.js";

/** How long a stream may stay open after its reply. It holds a connection of the pool meanwhile. */
const LINGER_MS = 1000;
/** Times in a row that a stream is resumed without bringing anything new. */
const MAX_FRUITLESS_RESUMES = 2;

export interface ReplySource {
  readonly events: ChannelEvents;
  readonly clock: Clock;
  /** Takes the headers of the reply to `initialize`. */
  initialized(headers: ReceivedHeaders): void;
  openStream(caller: Caller, lastEventId: string | undefined, receiver: Receiver): Transfer;
}

/** Reads what comes back for one POST, and resumes a legacy stream that ends before the reply. */
export class ReplyReceiver implements Receiver {
  readonly #exchange: Exchange;
  readonly #source: ReplySource;
  #isStream = false;
  #unreadable: Invalid | undefined;
  #lastEventId: string | undefined;
  #retryMs = 0;
  #resumes = 0;
  #isResumed = false;
  #linger: Timer | undefined;

  constructor(exchange: Exchange, source: ReplySource) {
    this.#exchange = exchange;
    this.#source = source;
  }

  onAccepted(headers: ReceivedHeaders): void {
    this.#isStream = isEventStream(headers);
    if (this.#exchange.call.method === "initialize") this.#source.initialized(headers);
  }

  onEvent({ id, data }: EventSourceMessage): void {
    const exchange = this.#exchange;
    if (id !== undefined && id !== this.#lastEventId) [this.#lastEventId, this.#resumes] = [id, 0];
    const message = exchange.settled ? undefined : readServerMessage(data);
    if (message === undefined) return;
    if (message.kind === "invalid") this.#unreadable = message;
    this.#source.events.message(message, exchange);
    if (this.#isStream && exchange.settled) {
      this.#linger = this.#source.clock.later(LINGER_MS, () => exchange.transfer?.abort());
    }
  }

  onRetry(delayMs: number): void {
    this.#retryMs = delayMs;
  }

  onEnd(): void {
    this.#linger?.cancel();
    if (this.#exchange.settled || this.#resume(this.#retryMs)) return;
    const detail = this.#unreadable && excerpt(this.#unreadable.error.message);
    const what = this.#isStream ? "The server ended its stream with no result." : "The server's reply is not MCP.";
    this.#exchange.fail(unreachable(what, { delivery: "unknown", detail }));
  }

  onFailure(cause: Fault, body?: string): void {
    const exchange = this.#exchange;
    if (exchange.settled) return;
    const isBroken = cause.delivery === "unknown" && cause.status === undefined;
    if (isBroken && this.#resume(Math.min(this.#retryMs, LINGER_MS))) return;
    // Whatever became of the GET that resumes it, the request itself did arrive.
    if (this.#isResumed) {
      exchange.fail({ ...cause, delivery: cause.delivery === "answered" ? "answered" : "unknown", step: undefined });
      return;
    }
    const message = body && cause.step === "handshake" ? readMessage(body) : undefined;
    if (message?.kind === "response" && isAboutRequest(message.answer.error, message.id === exchange.id)) {
      this.#source.events.message({ ...message, id: exchange.id }, exchange);
    } else exchange.fail(cause);
  }

  #resume(delayMs: number): boolean {
    const exchange = this.#exchange;
    const lastEventId = this.#lastEventId;
    if (exchange.era === "modern" || !lastEventId || this.#resumes++ >= MAX_FRUITLESS_RESUMES) return false;
    this.#isResumed = true;
    let stream: Transfer | undefined;
    const timer = this.#source.clock.after(delayMs, () => {
      stream = this.#source.openStream(exchange.call.caller, lastEventId, this);
    });
    exchange.transfer = { sent: true, abort: () => (stream ? stream.abort() : timer.cancel()) };
    return true;
  }
}

/** Whether a 4xx's error answers this request, rather than saying that the session or the era is wrong. */
function isAboutRequest(error: { code: number; message: string } | undefined, hasItsId: boolean): boolean {
  if (error === undefined) return false;
  if (isModernError(error.code)) return true;
  const isSpecific = hasItsId || error.code === METHOD_NOT_FOUND || error.code === INVALID_PARAMS;
  return isSpecific && !/session|initiali[sz]/i.test(error.message);
}
