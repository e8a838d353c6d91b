import type { Caller } from "../../core/caller.js";
import type { Cancellation } from "../../core/cancellation.js";
import { within } from "../../core/clock.js";
import { deferred } from "../../core/deferred.js";
import type { Fault } from "../../core/outcome.js";
import { isOutOfReach } from "../faults.js";
import { keepOpen } from "../keep-open.js";
import { readServerMessage } from "../server-message.js";
import { isEventStream } from "./body-reader.js";
import type { ReplySource } from "./reply-receiver.js";

/** Some servers hold back the stream's headers until its first event. */
const HEADERS_WAIT_MS = 200;

/**
 * Keeps open the optional GET stream, on which a legacy server sends what belongs to no request. Resolves once the
 * server has first answered, or has had a moment to.
 */
export async function listenForNews(source: ReplySource, owner: () => Caller, closing: Cancellation): Promise<void> {
  const { events, clock } = source;
  const answered = deferred();
  let wasOpen = false;
  let wasOutOfReach = false;
  let lastEventId: string | undefined;
  let retryMs = 0;

  const readToEnd = async (): Promise<Fault | undefined> => {
    const over = deferred<Fault | undefined>();
    const transfer = source.openStream(owner(), lastEventId, {
      onAccepted(headers) {
        wasOpen = isEventStream(headers);
        if (wasOutOfReach) events.reachable(undefined);
        wasOutOfReach = false;
        answered.resolve();
      },
      onEvent({ id, data }) {
        lastEventId = id ?? lastEventId;
        const message = readServerMessage(data);
        if (message) events.message(message);
      },
      onRetry(delayMs) {
        retryMs = delayMs;
      },
      onEnd: () => over.resolve(undefined),
      onFailure: over.resolve,
    });
    const cause = await closing.race(over.promise);
    transfer.abort();
    answered.resolve();
    return cause;
  };

  void keepOpen(clock, closing, async () => {
    const cause = await readToEnd();
    if (cause === undefined) return wasOpen ? retryMs : undefined;
    const isRefused = cause.status !== undefined && cause.status < 500 && cause.status !== 429;
    if (isRefused && !wasOpen) return undefined;
    // A server that gave the stream and now refuses it has forgotten the last event, or else the whole session.
    if (cause.status === 400 && lastEventId !== undefined) lastEventId = undefined;
    else if (cause.status === 400 || cause.status === 404) return void events.ended(cause);
    else if (isOutOfReach(cause)) {
      wasOutOfReach = true;
      events.reachable(cause);
    }
    return cause.retryAfterMs ?? retryMs;
  });
  await within(clock, HEADERS_WAIT_MS, answered.promise);
}
