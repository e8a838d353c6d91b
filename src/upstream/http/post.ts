import { type Clock, within } from "../../core/clock.js";
import { deferred } from "../../core/deferred.js";
import type { HttpClient } from "./http-client.js";
import type { HttpRequest } from "./http-transfer.js";

export const POST_HEADERS = ["content-type", "application/json", "accept", "application/json, text/event-stream"];

/** Sends a request whose reply says nothing, and gives up on it after a while, so that it holds no connection. */
export async function sendQuietly(client: HttpClient, request: HttpRequest, clock: Clock, limitMs = 30_000) {
  const over = deferred();
  const transfer = client.send(request, { onEnd: over.resolve, onFailure: () => over.resolve() });
  await within(clock, limitMs, over.promise);
  transfer.abort();
}
