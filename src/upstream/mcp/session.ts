import type { Call } from "../../core/call.js";
import type { Caller } from "../../core/caller.js";
import type { Clock } from "../../core/clock.js";
import type { Handler } from "../../core/handler.js";
import type { Notification } from "../../core/messages.js";
import type { Fault, Outcome } from "../../core/outcome.js";
import type { ClientSettings } from "../../core/service.js";
import type { ServerSettings } from "../../core/settings.js";
import type { Greeting } from "./handshake.js";

/** A greeted server. The two eras differ only behind this interface. */
export interface Session {
  readonly greeting: Greeting;
  readonly handle: Handler;
  ping(call: Call): Promise<Outcome>;
  /** Asks for updates of the resource that the call names. */
  subscribe(call: Call): Promise<Outcome>;
  unsubscribe(uri: string): void;
  configure(settings: ClientSettings): void;
  /** Lets go of what the session keeps open for its own sake, so that only calls remain. */
  quiet(): void;
}

export interface SessionContext {
  readonly server: ServerSettings;
  readonly clock: Clock;
  owner(): Caller;
  /** Whether more than one caller has used the session. What belongs to no call then has no rightful reader. */
  isMixed(): boolean;
  notified(notification: Notification): void;
  reachable(cause: Fault | undefined): void;
  ended(cause: Fault): void;
}

/** The running call that gets a log message which came with no sign of whose it is. */
export function logReader(running: readonly Call[], context: SessionContext): Call | undefined {
  return context.isMixed() ? undefined : running.findLast(({ logLevel }) => logLevel !== undefined);
}
