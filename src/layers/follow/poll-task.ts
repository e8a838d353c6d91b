import { type Call, isWrite } from "../../core/call.js";
import { Cancellation } from "../../core/cancellation.js";
import { type Clock, sleep, within } from "../../core/clock.js";
import type { Handler } from "../../core/handler.js";
import { asObject, EMPTY, type JsonObject } from "../../core/json.js";
import type { Question } from "../../core/messages.js";
import { cancelled, type Fault, fault, isOutage, type Outcome, type TaskStart } from "../../core/outcome.js";
import { endOfTask } from "../task-end.js";
import { answerAll } from "./answer-all.js";

const DEFAULT_POLL_MS = 500;
const SHORTEST_POLL_MS = 10;
/** How long a caller that has given up waits for the task to be cancelled, and how long that goes on being tried. */
const CANCEL_WAIT_MS = 200;
const CANCEL_MS = 5000;

/** Polls a task to its end, with its status as progress and its questions put through `ask`. */
export async function pollTask(inner: Handler, call: Call, start: TaskStart, clock: Clock): Promise<Outcome> {
  const { taskId } = start.task;
  const pin = start.attempts.at(-1)?.provider;
  const about = (method: string, params?: JsonObject): Call => ({
    ...call,
    method,
    pin,
    arguments: EMPTY,
    params: { ...params, taskId },
  });
  const giveUp = async (cause: Fault): Promise<Fault> => {
    const cancel = {
      ...about("tasks/cancel"),
      cancellation: new Cancellation(),
      deadlineAt: clock.elapsed() + CANCEL_MS,
    };
    await within(clock, CANCEL_WAIT_MS, inner(cancel));
    if (cause.code === "cancelled" || !isWrite(call)) return { ...cause, delivery: "unknown" };
    const message = `The task may or may not have taken effect. Do not repeat it: check first whether it did. ${cause.message}`;
    return fault("outcome_unknown", message, { delivery: "unknown" });
  };

  const server = call.target?.providers.find(({ replica }) => replica.id === pin)?.replica.server;
  const outageMs = call.timeoutMs ?? call.target?.settings?.timeoutMs ?? server?.timeoutMs ?? 0;
  const answered = new Set<string>();
  let heardAt = clock.elapsed();
  let task: Readonly<JsonObject> = start.task;
  for (let updates = 0; ; ) {
    const pollMs = Math.max(
      SHORTEST_POLL_MS,
      typeof task.pollIntervalMs === "number" ? task.pollIntervalMs : DEFAULT_POLL_MS,
    );
    await sleep(clock, Math.min(pollMs, call.deadlineAt - clock.elapsed()), call.cancellation);
    if (call.cancellation.cancelled) return giveUp(cancelled("unknown"));
    if (clock.elapsed() >= call.deadlineAt)
      return giveUp(fault("timeout", "The task did not end before the call's `deadline`."));

    const polled = await inner(about("tasks/get"));
    if (polled.kind === "fault") {
      // A task outlives its server's restart, so an outage is waited out for as long as silence would be.
      const mayPass = isOutage(polled) && polled.step !== "config" && clock.elapsed() - heardAt <= outageMs;
      if (!mayPass) return giveUp(polled);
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
    if (answers.kind === "fault") return giveUp(answers);
    const updated = await inner(about("tasks/update", { inputResponses: answers.inputResponses }));
    if (updated.kind === "result") for (const [key] of open) answered.add(key);
  }
}
