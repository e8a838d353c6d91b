import type { Caller } from "../core/caller.js";
import type { Cancellation } from "../core/cancellation.js";
import type { RpcError } from "../core/messages.js";
import { errorText, type Id } from "../wire/json-rpc.js";
import type { ReceivedHeaders } from "../wire/mcp/headers.js";

/** One request as its transport holds it. */
export interface Inbound {
  readonly caller: Caller;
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
}

export function refusal(id: Id | null, status: number, error: RpcError): Reply {
  return { text: errorText(id, error), status };
}
