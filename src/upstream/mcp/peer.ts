import { BusyMap } from "../../core/busy-map.js";
import type { Call } from "../../core/call.js";
import { InFlight } from "../../core/in-flight.js";
import { asObject } from "../../core/json.js";
import type { Answer, Notification } from "../../core/messages.js";
import { cancelled, type Fault, fault, messageOf, type Outcome } from "../../core/outcome.js";
import {
  answerText,
  type Id,
  METHOD_NOT_FOUND,
  type Message,
  type Notice,
  notificationText,
  type Request,
  requestText,
} from "../../wire/json-rpc.js";
import { decodeReply } from "../../wire/mcp/decode-reply.js";
import { type Era, SUBSCRIPTION_KEY } from "../../wire/mcp/protocol.js";
import { encodeRequest } from "../../wire/mcp/request.js";
import type { Channel, ChannelEvents, Exchange, OpenChannel, Transfer } from "../channel.js";
import { CLOSED } from "../faults.js";

/** `origin` is the call on whose own stream the message came, where the transport tells. */
export interface PeerListener {
  request?(request: Request, origin: Call | undefined): Promise<Answer>;
  notification?(notice: Notice, origin: Call | undefined): void;
  reachable?(cause: Fault | undefined): void;
  ended?(cause: Fault): void;
}

/** A server at the other end of a channel: numbers the requests, and matches replies and progress to them. */
export class Peer implements ChannelEvents {
  readonly channel: Channel;
  listener: PeerListener = {};
  /** Why nothing more can be sent, once that is so. */
  endedBy: Fault | undefined;
  readonly #open = new BusyMap<unknown, OpenExchange>();
  readonly #requests = new InFlight();
  #lastId = 0;

  constructor(open: OpenChannel) {
    this.channel = open(this);
  }

  request(call: Call, era: Era): Promise<Outcome> {
    return new Promise((resolve) => {
      if (this.endedBy) return resolve({ ...this.endedBy, delivery: "unsent" });
      if (call.cancellation.cancelled) return resolve(cancelled("unsent"));
      const id = ++this.#lastId;
      let text: string;
      try {
        text = requestText(id, call.method, encodeRequest(call, id, era));
      } catch (error) {
        return resolve(fault("invalid_arguments", `The arguments cannot be written as JSON: ${messageOf(error)}`));
      }
      const exchange = new OpenExchange(this, id, call, era, text, resolve);
      this.#open.set(id, exchange);
      this.#requests.begin();
      call.cancellation.on(exchange.cancel);
      this.channel.request(exchange);
    });
  }

  notify(notification: Notification): Promise<void> {
    return this.endedBy ? Promise.resolve() : this.channel.post(notificationText(notification));
  }

  /** The callers' calls that are running, oldest first. */
  running(): Call[] {
    return this.#open
      .values()
      .map(({ call }) => call)
      .filter(({ target }) => target !== undefined);
  }

  drained(): Promise<void> {
    return this.#requests.drained();
  }

  close(): Promise<void> {
    this.listener = {};
    this.ended({ ...CLOSED, delivery: "unknown" });
    return this.channel.close();
  }

  message(message: Message, exchange?: Exchange): void {
    switch (message.kind) {
      case "response": {
        // An error about the envelope has no id.
        this.#find(message.id ?? exchange?.id)?.settle(decodeReply(message.answer));
        break;
      }
      case "notification":
        this.#notified(message, exchange);
        break;
      case "request":
        void this.#answer(message, exchange?.call);
        break;
      case "invalid": {
        const unreadable = `The server's reply cannot be read. ${message.error.message}.`;
        this.#find(message.id)?.fail(fault("upstream_error", unreadable, { delivery: "answered" }));
      }
    }
  }

  oversized(id: Id | null, cause: Fault): void {
    if (id !== null) return void this.#find(id)?.fail(cause);
    // Most likely it was the reply to the only request, but the server may also be at work on that still.
    const [only, another] = this.#open.values().filter(({ call }) => call.method !== "subscriptions/listen");
    if (!another) only?.fail({ ...cause, delivery: "unknown" });
  }

  reachable(cause: Fault | undefined): void {
    this.listener.reachable?.(cause);
  }

  ended(cause: Fault): void {
    const isFirst = this.endedBy === undefined;
    this.endedBy ??= cause;
    if (isFirst) this.listener.ended?.(cause);
    if (cause.delivery === "unsent") return;
    for (const exchange of this.#open.values()) exchange.cutOff({ ...cause, delivery: exchange.delivery });
  }

  forget(exchange: OpenExchange): void {
    this.#open.delete(exchange.id);
    this.#requests.end();
  }

  /** Some servers echo a number as a string. */
  #find(id: unknown): OpenExchange | undefined {
    return this.#open.get(typeof id === "string" ? Number(id) : id);
  }

  #notified(notice: Notice, exchange: Exchange | undefined): void {
    const { method, params } = notice;
    if (method === "notifications/progress") this.#find(params.progressToken)?.call.notify(notice);
    // A cancellation's id means nothing beyond this hop.
    else if (method !== "notifications/cancelled") {
      const origin = exchange ?? this.#find(asObject(params._meta)[SUBSCRIPTION_KEY]);
      if (!origin?.settled) this.listener.notification?.(notice, origin?.call);
    }
  }

  async #answer(request: Request, origin: Call | undefined): Promise<void> {
    const unknown = { error: { code: METHOD_NOT_FOUND, message: "Method not found" } };
    const answer = request.method === "ping" ? { result: {} } : await this.listener.request?.(request, origin);
    if (!this.endedBy) await this.channel.post(answerText(request.id, answer ?? unknown));
  }
}

class OpenExchange implements Exchange {
  readonly id: number;
  readonly call: Call;
  readonly era: Era;
  readonly text: string;
  settled = false;
  transfer: Transfer | undefined;
  readonly #peer: Peer;
  readonly #resolve: (outcome: Outcome) => void;

  constructor(peer: Peer, id: number, call: Call, era: Era, text: string, resolve: (outcome: Outcome) => void) {
    this.#peer = peer;
    this.id = id;
    this.call = call;
    this.era = era;
    this.text = text;
    this.#resolve = resolve;
  }

  get delivery(): "unknown" | "unsent" {
    return this.transfer?.sent ? "unknown" : "unsent";
  }

  readonly cancel = (): void => {
    const { delivery } = this;
    this.cutOff(cancelled(delivery));
    const closingSaysIt = this.era === "modern" && this.#peer.channel.transport === "http";
    // A server that has not finished its handshake is in no state to hear of a cancellation.
    const isHandshake = this.call.method === "initialize" || this.call.method === "server/discover";
    if (delivery === "unsent" || closingSaysIt || isHandshake) return;
    void this.#peer.notify({ method: "notifications/cancelled", params: { requestId: this.id } });
  };

  settle(outcome: Outcome): void {
    if (this.settled) return;
    this.settled = true;
    this.call.cancellation.off(this.cancel);
    this.#peer.forget(this);
    this.#resolve(outcome);
  }

  fail(cause: Fault): void {
    this.settle(cause);
  }

  cutOff(cause: Fault): void {
    this.settle(cause);
    this.transfer?.abort();
  }
}
