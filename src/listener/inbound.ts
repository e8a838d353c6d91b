import type { Origin } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import type { Cancellation } from "../core/cancellation.js";
import type { Answer, RpcError } from "../core/messages.js";
import type { Outcome } from "../core/outcome.js";
import { answerText, errorText, type Id } from "../wire/json-rpc.js";
import type { ReceivedHeaders } from "../wire/mcp/headers.js";

/** One request as its transport holds it. */
export interface Inbound {
  readonly caller: Caller;
  readonly origin: Origin;
  /** Absent on stdio. */
  readonly headers: ReceivedHeaders | undefined;
  readonly cancellation: Cancellation;
  /** Sends a message ahead of the reply. False if the client cannot be sent one. */
  send(text: string): boolean;
}

export interface Reply {
  readonly text: string;
  /** For HTTP. */
  readonly status: number;
  readonly retryAfterMs?: number | undefined;
}

export function replyOf(id: Id, answer: Answer, outcome: Outcome | undefined, status = 200): Reply {
  return {
    text: answerText(id, answer),
    status,
    retryAfterMs: outcome?.kind === "fault" ? outcome.retryAfterMs : undefined,
  };
}

export function refusal(id: Id | null, status: number, error: RpcError): Reply {
  return { text: errorText(id, error), status };
}
