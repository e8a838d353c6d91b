import type { Cancellation } from "../core/cancellation.js";
import { type Clock, within } from "../core/clock.js";
import type { InFlight } from "../core/in-flight.js";
import type { Logger } from "../core/logger.js";
import { messageOf } from "../core/outcome.js";
import type { Service } from "../core/service.js";
import type { ListenSettings } from "../core/settings.js";
import { type Id, INTERNAL_ERROR } from "../wire/json-rpc.js";
import { type Reply, refusal } from "./inbound.js";

export interface ListenerOptions {
  readonly service: Service;
  readonly listen: ListenSettings;
  readonly clock: Clock;
  readonly logger: Logger;
}

export interface Listener {
  /** Where MCP is served, unless that is on stdio. */
  readonly url: string | undefined;
  /** Resolves when the client on stdio has closed stdin, or lost its right to call. Over HTTP it never does. */
  readonly abandoned: Promise<void>;
  /** Takes no more clients, and resolves once the running calls are over. */
  close(): Promise<void>;
}

/** How long cancelled calls have to tell their clients so. */
const LAST_WORDS_MS = 1000;

/** Waits for the running requests, and cancels those that outlast the `drain` time. */
export async function drain(requests: InFlight, running: () => Iterable<Cancellation>, options: ListenerOptions) {
  await within(options.clock, options.listen.drainMs, requests.drained());
  for (const cancellation of running()) cancellation.cancel();
  await within(options.clock, LAST_WORDS_MS, requests.drained());
}

/** For an exception, which is a bug: the log gets the cause, and the client none of it. */
export function internalError(id: Id | null, error: unknown, logger: Logger): Reply {
  logger.error({ err: error }, `A request failed: ${messageOf(error)}`);
  return refusal(id, 500, { code: INTERNAL_ERROR, message: "Internal error" });
}
