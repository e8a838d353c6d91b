import type { Call } from "../core/call.js";
import { Cancellation } from "../core/cancellation.js";
import { type Clock, sleep } from "../core/clock.js";
import type { Handler, Layer } from "../core/handler.js";
import { asObject, EMPTY, isEmpty, type JsonObject } from "../core/json.js";
import { MAX_QUESTION_ROUNDS } from "../core/limits.js";
import type { Question } from "../core/messages.js";
import {
  cancelled,
  errorOf,
  type Fault,
  fault,
  type InputRequest,
  type Outcome,
  type TaskStart,
} from "../core/outcome.js";
import type { ServerPolicy } from "../core/settings.js";
import { isRpcError } from "../wire/json-rpc.js";
import { decodeReply } from "../wire/mcp/decode-reply.js";

const DEFAULT_POLL_MS = 500;
const SHORTEST_POLL_MS = 10;
/** The pause before a round that only carries state, which is how a server says "not yet". */
const EMPTY_ROUND_MS = 250;

/**
 * A legacy client and the library make one call and want its end. For them, this layer answers a modern server's
 * requests for input through `ask`, and polls its tasks.
 */
export function follow(clock: Clock): Layer {
  return (inner) => (call) => {
    if (!call.isFollowed) return inner(call);
    return inner(call).then((outcome) =>
      outcome.kind === "input" || outcome.kind === "task" ? followToEnd(inner, call, outcome, clock) : outcome,
    );
  };
}

async function followToEnd(
  inner: Handler,
  call: Call,
  first: InputRequest | TaskStart,
  clock: Clock,
): Promise<Outcome> {
  let outcome: Outcome = first;
  for (let round = 1; outcome.kind === "input"; round++) {
    const { attempts, questions, state }: InputRequest = outcome;
    if (round > MAX_QUESTION_ROUNDS) {
      const message = `The server still asks for input after ${MAX_QUESTION_ROUNDS} rounds.`;
      return fault("upstream_error", message, { delivery: "answered", attempts });
    }
    if (isEmpty(questions)) await sleep(clock, EMPTY_ROUND_MS, call.cancellation);
    const answers = await answerAll(call, questions);
    if (answers.kind === "fault") return { ...answers, attempts };
    const params: JsonObject = { ...call.params, inputResponses: answers.inputResponses, requestState: state };
    outcome = await inner({ ...call, params, pin: attempts.at(-1)?.provider });
  }
  return outcome.kind === "task"
    ? { ...(await pollTask(inner, call, outcome, clock)), attempts: outcome.attempts }
    : outcome;
}

type Answers = { readonly kind: "answers"; readonly inputResponses: JsonObject | undefined };

/** One after another: a person is not shown several dialogs at once. */
async function answerAll(call: Call, questions: Readonly<Record<string, Question>>): Promise<Answers | Fault> {
  const entries: [string, JsonObject][] = [];
  for (const [key, question] of Object.entries(questions)) {
    const answer = call.ask && (await call.cancellation.race(call.ask(question, key)));
    if (!answer) return cancelled("answered");
    if (answer.error) {
      return fault("upstream_error", `The server's question was not answered. ${answer.error.message}`, {
        delivery: "answered",
      });
    }
    entries.push([key, answer.result]);
  }
  return { kind: "answers", inputResponses: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}

async function pollTask(inner: Handler, call: Call, start: TaskStart, clock: Clock): Promise<Outcome> {
  const pin = start.attempts.at(-1)?.provider;
  const { providers = [] } = call.target ?? {};
  const server = (providers.find(({ replica }) => replica.id === pin) ?? providers[0])?.replica.server as ServerPolicy;
  const request = (method: string, params?: JsonObject, cancellation = call.cancellation) =>
    inner({ ...call, method, pin, cancellation, arguments: EMPTY, params: { ...params, taskId: start.task.taskId } });
  const giveUp = async (cause: Fault) => {
    void request("tasks/cancel", undefined, new Cancellation());
    return cause;
  };

  const answered = new Set<string>();
  const startedAt = clock.elapsed();
  let heardAt = startedAt;
  let task: Readonly<JsonObject> = start.task;
  for (let updates = 0; ; ) {
    const pollMs = typeof task.pollIntervalMs === "number" ? task.pollIntervalMs : DEFAULT_POLL_MS;
    await sleep(clock, Math.max(SHORTEST_POLL_MS, pollMs), call.cancellation);
    if (call.cancellation.cancelled) return giveUp(cancelled("unknown"));
    if (clock.elapsed() - startedAt > server.deadlineMs) {
      return giveUp(fault("timeout", "The task did not end before the server's `deadline`.", { delivery: "unknown" }));
    }

    const polled = await request("tasks/get");
    if (polled.kind === "fault") {
      // A task outlives its server's restart, so an outage is waited out for as long as silence would be.
      const isLost = polled.delivery === "answered" || polled.code === "not_found" || polled.step === "config";
      if (isLost || clock.elapsed() - heardAt > (call.timeoutMs ?? server.timeoutMs))
        return { ...polled, delivery: "unknown" };
    }
    if (polled.kind !== "result") continue;
    heardAt = clock.elapsed();
    const { statusMessage } = polled.result;
    if (statusMessage !== undefined && statusMessage !== task.statusMessage) {
      call.notify({ method: "notifications/progress", params: { progress: ++updates, message: statusMessage } });
    }
    task = polled.result;
    const end = endOfTask(task);
    if (end) return end;

    const open = Object.entries(asObject(task.inputRequests)).filter(([key]) => !answered.has(key));
    if (open.length === 0) continue;
    const answers = await answerAll(call, Object.fromEntries(open) as Record<string, Question>);
    if (answers.kind === "fault") return giveUp({ ...answers, delivery: "unknown" });
    const updated = await request("tasks/update", { inputResponses: answers.inputResponses });
    if (updated.kind === "result") for (const [key] of open) answered.add(key);
  }
}

/** What the call that started the task comes to, once the task is over. */
export function endOfTask({ status, result, error }: Readonly<JsonObject>): Outcome | undefined {
  if (status === "completed") return decodeReply({ result: asObject(result) });
  if (status === "cancelled") return fault("cancelled", "The task was cancelled.", { delivery: "unknown" });
  if (status !== "failed") return undefined;
  return isRpcError(error) ? decodeReply({ error }) : errorOf({ code: -32603, message: "The task failed" });
}
