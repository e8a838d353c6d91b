import { deferred } from "../../core/deferred.js";
import type { Fault } from "../../core/outcome.js";
import type { Channel, ChannelEvents } from "../channel.js";
import { unreachable } from "../faults.js";
import { readServerMessage } from "../server-message.js";
import { POST_HEADERS, sendQuietly } from "./post.js";
import type { HttpChannelOptions } from "./streamable-channel.js";

/** The HTTP+SSE transport of 2024: one GET stream brings every message, and its first event says where to POST. */
export function openSseChannel({ client, owner, clock }: HttpChannelOptions, events: ChannelEvents): Channel {
  const postPath = deferred<string>();
  // Every reply would have come on the stream, so its end cuts off whatever is open.
  const end = (cause: Fault) => events.ended({ ...cause, delivery: "unknown" });

  const stream = client.send(
    { method: "GET", headers: ["accept", "text/event-stream"], caller: owner() },
    {
      onEvent({ event, data }) {
        if (event !== "endpoint") {
          const message = readServerMessage(data);
          return message && events.message(message);
        }
        const url = URL.parse(data.trim(), client.origin + client.path);
        if (url?.origin === client.origin) postPath.resolve(url.pathname + url.search);
        else end(unreachable("The server asked for messages to be sent to another origin.", { step: "handshake" }));
      },
      onEnd: () => end(unreachable("The server ended its event stream.")),
      onFailure: end,
    },
  );

  return {
    transport: "sse",
    async request(exchange) {
      const path = await postPath.promise;
      if (exchange.settled) return;
      exchange.transfer = client.call(
        { method: "POST", path, headers: POST_HEADERS, body: exchange.text, caller: exchange.call.caller },
        { onEnd() {}, onFailure: (cause) => exchange.fail(cause) },
      );
    },
    async post(body) {
      const path = await postPath.promise;
      await sendQuietly(client, { method: "POST", path, headers: POST_HEADERS, body, caller: owner() }, clock);
    },
    close: async () => stream.abort(),
  };
}
