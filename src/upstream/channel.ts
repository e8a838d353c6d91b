import type { Call } from "../core/call.js";
import type { Fault } from "../core/outcome.js";
import type { Id, Message } from "../wire/json-rpc.js";
import type { Era } from "../wire/mcp/protocol.js";

/** Carries JSON-RPC messages to one server and back. */
export interface Channel {
  readonly transport: "stdio" | "http" | "sse";
  /** Whether requests name a session, which the server may forget. */
  readonly hasSessionId?: boolean;
  /** Whatever comes back is reported to the channel's events; a failure to `exchange.fail`. */
  request(exchange: Exchange): void;
  /** Sends a notification or a response. Nothing depends on its arrival, so it never rejects. */
  post(text: string): Promise<void>;
  /** A legacy handshake has agreed on this revision. */
  agree?(version: string): void;
  /** Starts to receive what a legacy server sends outside any request, where that takes a stream of its own. */
  listen?(): Promise<void>;
  close(): Promise<void>;
}

export interface ChannelEvents {
  /** `exchange` is the request on whose own stream the message came, where the transport has such streams. */
  message(message: Message, exchange?: Exchange): void;
  /** The reply to this request, or to one that cannot be told, was over the limit. */
  oversized(id: Id | null, cause: Fault): void;
  /** The server cannot be reached, or can again. The session may have outlived that. */
  reachable(cause: Fault | undefined): void;
  /** Nothing more can be sent. Each request that is still open has been cut off, unless the cause is `unsent`. */
  ended(cause: Fault): void;
}

export type OpenChannel = (events: ChannelEvents) => Channel;

/** One request, until its reply. */
export interface Exchange {
  readonly id: number;
  readonly call: Call;
  readonly era: Era;
  readonly text: string;
  readonly settled: boolean;
  /** Set by the channel: whether the server may have got the request, and how to let go of it. */
  transfer: Transfer | undefined;
  fail(cause: Fault): void;
}

export interface Transfer {
  readonly sent: boolean;
  abort(): void;
}
