import { type Call, createCall } from "../../core/call.js";
import { Cancellation } from "../../core/cancellation.js";
import { backoffMs, sleep, within } from "../../core/clock.js";
import { type Deferred, deferred } from "../../core/deferred.js";
import { asObject, EMPTY, isEmpty, type JsonObject } from "../../core/json.js";
import { resultOf } from "../../core/outcome.js";
import type { Notice } from "../../wire/json-rpc.js";
import { LISTEN_FLAGS, SUBSCRIPTION_KEY } from "../../wire/mcp/protocol.js";
import type { Greeting } from "./handshake.js";
import { logReader, type Session, type SessionContext } from "./session.js";

/** How long to wait for a listen stream's acknowledgement, before which a change could go unnoticed. */
const ACKNOWLEDGE_MS = 500;

/** A modern server keeps no session. All that lasts here is the stream on which it announces changes. */
export async function startModernSession(greeting: Greeting, context: SessionContext): Promise<Session> {
  const { peer, capabilities } = greeting;
  const { clock } = context;
  const uris = new Set<string>();
  let listening = new Cancellation();
  let acknowledged: Deferred<void> = deferred();
  /** During the change from one stream to the next both are open. Only the newest one's notifications count. */
  let streamId: unknown;

  const filter = (): JsonObject => {
    const flags = [...LISTEN_FLAGS].filter(
      ([notice]) => asObject(capabilities[notice.split("/")[1] as string]).listChanged,
    );
    const wanted = Object.fromEntries(flags.map(([, flag]) => [flag, true]));
    return uris.size > 0 ? { ...wanted, resourceSubscriptions: [...uris] } : wanted;
  };

  const keepListening = async (cancellation: Cancellation, notifications: JsonObject) => {
    for (let failures = 1; !cancellation.cancelled && !peer.endedBy; failures++) {
      const call = createCall({
        method: "subscriptions/listen",
        params: { notifications },
        caller: context.owner(),
        cancellation,
      });
      const openedAt = clock.elapsed();
      const outcome = await peer.request(call, "modern");
      if (cancellation.cancelled) return;
      acknowledged.resolve();
      if (outcome.kind === "fault" && (outcome.delivery === "answered" || outcome.step === "handshake")) return;
      if (outcome.kind === "fault" && outcome.delivery === "unsent" && !outcome.status) context.reachable(outcome);
      // Changes may pass unannounced until the next stream is acknowledged.
      acknowledged = deferred();
      void acknowledged.promise.then(() => streamId !== undefined && context.reachable(undefined));
      streamId = undefined;
      if (clock.elapsed() - openedAt > 5000) failures = 1;
      await sleep(clock, backoffMs(clock, failures, 200, 5000), cancellation);
    }
  };

  /** A stream's filter is fixed, so another filter takes another stream. Changes that come together share one. */
  let pending: Promise<void> | undefined;
  const listenAnew = () =>
    (pending ??= Promise.resolve().then(async () => {
      pending = undefined;
      const previous = listening;
      const notifications = filter();
      listening = new Cancellation();
      if (!isEmpty(notifications) && !isQuiet) {
        acknowledged = deferred();
        void keepListening(listening, notifications);
        await within(clock, ACKNOWLEDGE_MS, acknowledged.promise);
      }
      previous.cancel();
    }));
  let isQuiet = false;

  const onNotification = (notice: Notice, origin: Call | undefined) => {
    const { [SUBSCRIPTION_KEY]: id, ...meta } = asObject(notice.params._meta);
    if (notice.method === "notifications/message") (origin ?? logReader(peer.running(), context))?.notify(notice);
    else if (notice.method === "notifications/subscriptions/acknowledged") {
      streamId = id;
      acknowledged.resolve();
    } else if (id === undefined || id === streamId) {
      context.notified({
        method: notice.method,
        params: { ...notice.params, _meta: isEmpty(meta) ? undefined : meta },
      });
    }
  };

  peer.listener = { notification: onNotification, ended: context.ended };
  await listenAnew();

  return {
    greeting,
    handle: (call) => peer.request(call, "modern"),
    ping: (call) => peer.request({ ...call, method: "server/discover" }, "modern"),
    async subscribe({ name }) {
      uris.add(name);
      await listenAnew();
      return resultOf(EMPTY);
    },
    unsubscribe(uri) {
      if (uris.delete(uri)) void listenAnew();
    },
    configure() {},
    quiet() {
      isQuiet = true;
      listening.cancel();
    },
  };
}
