import type { Call } from "../../core/call.js";
import { asObject, EMPTY } from "../../core/json.js";
import { resultOf } from "../../core/outcome.js";
import type { Notice } from "../../wire/json-rpc.js";
import { SUBSCRIPTION_KEY } from "../../wire/mcp/protocol.js";
import { ChangeStream } from "./change-stream.js";
import type { Greeting } from "./handshake.js";
import { logReader, type Session, type SessionContext } from "./session.js";

/** A modern server keeps no session. All that lasts here is the stream on which it announces changes. */
export async function startModernSession(greeting: Greeting, context: SessionContext): Promise<Session> {
  const { peer } = greeting;
  const changes = new ChangeStream(greeting, context);

  const onNotification = (notice: Notice, origin: Call | undefined) => {
    if (notice.method === "notifications/message") (origin ?? logReader(peer.running(), context))?.notify(notice);
    else if (origin?.method === "subscriptions/listen") origin.notify(notice);
    // What names a stream and has no origin is a straggler from one that was replaced.
    else if (asObject(notice.params._meta)[SUBSCRIPTION_KEY] === undefined) context.notified(notice);
  };

  peer.listener = { notification: onNotification, ended: context.ended };
  await changes.reopen();

  return {
    greeting,
    handle: (call) => peer.request(call, "modern"),
    ping: (call) => peer.request({ ...call, method: "server/discover" }, "modern"),
    async subscribe({ name }) {
      changes.uris.add(name);
      await changes.reopen();
      return resultOf(EMPTY);
    },
    unsubscribe(uri) {
      if (changes.uris.delete(uri)) void changes.reopen();
    },
    configure() {},
    quiet: () => changes.close(),
  };
}
