import { type Call, createCall } from "../../core/call.js";
import { Cancellation } from "../../core/cancellation.js";
import { within } from "../../core/clock.js";
import { EMPTY, type JsonObject } from "../../core/json.js";
import { LOG_LEVELS, severityOf } from "../../core/messages.js";
import type { Notice } from "../../wire/json-rpc.js";
import type { Greeting } from "./handshake.js";
import { LegacyQuestions } from "./legacy-questions.js";
import { LegacyTasks } from "./legacy-tasks.js";
import { logReader, type Session, type SessionContext } from "./session.js";

/** How long to wait for the answer to a request of our own, which a server may well ignore. */
const COURTESY_MS = 1000;

export async function startLegacySession(greeting: Greeting, context: SessionContext): Promise<Session> {
  const { peer, capabilities } = greeting;
  const questions = new LegacyQuestions(peer, context);
  const tasks = new LegacyTasks(peer);
  let leastSeverity: number = LOG_LEVELS.length;

  const requestQuietly = async (method: string, fields: Partial<Call> = EMPTY) => {
    const cancellation = new Cancellation();
    const call = createCall({ ...fields, method, caller: context.owner(), cancellation });
    await within(context.clock, COURTESY_MS, peer.request(call, "legacy"));
    cancellation.cancel();
  };

  /** The server is told the lowest level that any client wants. Each client's own level is applied at the edge. */
  const lowerLogLevel = (level: string | undefined) => {
    if (level === undefined || !capabilities.logging || severityOf(level) >= leastSeverity) return undefined;
    leastSeverity = severityOf(level);
    return requestQuietly("logging/setLevel", { params: { level } });
  };

  const onNotification = (notice: Notice, origin: Call | undefined) => {
    if (notice.method === "notifications/tasks/status") return tasks.onStatus(notice.params);
    const reader = notice.method === "notifications/message" && (origin ?? logReader(peer.running(), context));
    if (reader) reader.notify(notice);
    else context.notified(notice);
  };

  const send = (call: Call) => {
    const sendable = call.params.inputResponses === undefined ? call : { ...call, params: legacyParams(call.params) };
    return tasks.isNeededFor(call) ? tasks.run(sendable) : peer.request(sendable, "legacy");
  };

  peer.listener = {
    request: (request, origin) => questions.answer(request, origin),
    notification: onNotification,
    reachable: context.reachable,
    ended: context.ended,
  };
  peer.channel.agree?.(greeting.version);
  await within(context.clock, COURTESY_MS, peer.notify({ method: "notifications/initialized" }));
  await peer.channel.listen?.();
  // Some servers ask for roots as soon as they are initialised, and then trust them over their own arguments. One round
  // trip lets that question come while no call is running, so that it is not put to whichever client calls first.
  await requestQuietly("ping");

  return {
    greeting,
    handle: (call) => lowerLogLevel(call.logLevel)?.then(() => send(call)) ?? send(call),
    ping: (call) => peer.request(call, "legacy"),
    subscribe: (call) => peer.request(call, "legacy"),
    unsubscribe: (name) => void requestQuietly("resources/unsubscribe", { name }),
    configure({ logLevel, roots }) {
      void lowerLogLevel(logLevel);
      if (roots) questions.changeRoots(roots);
    },
    quiet() {},
  };
}

/** A modern client repeats a call with its answers, of which a legacy server knows nothing. */
function legacyParams({ inputResponses: _, ...params }: Readonly<JsonObject>): JsonObject {
  return params;
}
