import type { Call } from "./call.js";
import type { Caller } from "./caller.js";
import type { Replica } from "./capability.js";
import type { Notification } from "./messages.js";
import type { Fault } from "./outcome.js";
import type { ClientSettings } from "./service.js";

export interface ConnectionEvents {
  /** A caller's session has begun. A new process may offer other things than the last one did. */
  opened(caller: Caller): void;
  /** A caller's session has ended without being asked to. */
  lost(caller: Caller, cause: Fault): void;
  /** No socket to the server is left open, so it could restart and change its tools without our noticing. */
  outOfSight?(): void;
  /** Is asked just before a tool's call is sent on an open session. Gives a fault if it must not be. */
  vet?(call: Call): Promise<Fault | undefined> | undefined;
  /** The server said something that belongs to no call. */
  notified(caller: Caller, notification: Notification): void;
}

/**
 * A replica in another process, connected on first use and again after each loss. In either era it answers
 * `server/discover` with the server's `capabilities` and `instructions`, and `ping` with a real round trip.
 */
export interface Connection extends Replica {
  /** Whether callers have credentials of their own here, so that each may be shown other lists. */
  readonly personal: boolean;
  /** The transport and the protocol revision, once they are known. */
  readonly protocol: string | undefined;
  /** Lines on a child's stdout that were not MCP. */
  readonly noise: number;
  /** The end of what the child last wrote to stderr. */
  readonly stderr: string;
  isOpen(caller: Caller): boolean;
  configure(caller: Caller, settings: ClientSettings): void;
  /** Ends the caller's session if no call has used it. */
  release(caller: Caller): void;
  /** Ends every session, and every call that is still running. */
  close(): Promise<void>;
}
