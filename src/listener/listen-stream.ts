import { createCall } from "../core/call.js";
import { Cancellation } from "../core/cancellation.js";
import { asArray, asObject } from "../core/json.js";
import { MAX_SUBSCRIPTIONS } from "../core/limits.js";
import type { Answer, Notify } from "../core/messages.js";
import type { Service } from "../core/service.js";
import { INVALID_PARAMS, INVALID_REQUEST, notificationText, type Request } from "../wire/json-rpc.js";
import { LISTEN_FLAGS, SUBSCRIPTION_KEY } from "../wire/mcp/protocol.js";
import type { Inbound } from "./inbound.js";

/** Serves `subscriptions/listen`. It resolves when the client leaves or the listener closes. */
export async function listen(
  service: Service,
  request: Request,
  inbound: Inbound,
  closing: Cancellation,
): Promise<Answer> {
  const { caller, origin } = inbound;
  const filter = asObject(request.params.notifications);
  const wanted = [...new Set(asArray(filter.resourceSubscriptions))].filter((uri) => typeof uri === "string");
  if (wanted.length > MAX_SUBSCRIPTIONS) {
    return { error: { code: INVALID_PARAMS, message: `One stream takes at most ${MAX_SUBSCRIPTIONS} resources` } };
  }

  const lifetime = new Cancellation();
  const end = () => lifetime.cancel();
  inbound.cancellation.on(end);
  closing.on(end);
  lifetime.on(() => closing.off(end));

  const ownMeta = { [SUBSCRIPTION_KEY]: request.id };
  const send = (method: string, params = asObject(undefined)) =>
    inbound.send(notificationText({ method, params: { ...params, _meta: { ...asObject(params._meta), ...ownMeta } } }));
  // Nothing may come before the acknowledgement.
  let isAcknowledged = false;
  const notify: Notify = ({ method, params }) => isAcknowledged && send(method, params);

  const subscribe = (name: string) =>
    service.handle(
      createCall({ method: "resources/subscribe", name, caller, origin, notify, lifetime, cancellation: lifetime }),
    );
  const outcomes = await Promise.all(wanted.map(subscribe));
  const uris = wanted.filter((_, index) => outcomes[index]?.kind === "result");
  const flags = [...LISTEN_FLAGS.values()].filter((flag) => filter[flag] === true);
  const notifications = {
    ...Object.fromEntries(flags.map((flag) => [flag, true])),
    resourceSubscriptions: uris.length > 0 ? uris : undefined,
  };
  isAcknowledged = send("notifications/subscriptions/acknowledged", { notifications });
  if (!isAcknowledged) {
    end();
    return { error: { code: INVALID_REQUEST, message: "To listen, accept text/event-stream" } };
  }

  lifetime.on(
    service.watch(caller, (notice) => flags.includes(LISTEN_FLAGS.get(notice.method) ?? "") && notify(notice)),
  );
  await new Promise<void>((resolve) => lifetime.on(resolve));
  return { result: { _meta: ownMeta } };
}
