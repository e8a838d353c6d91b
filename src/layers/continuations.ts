import { type Call, isTaskMethod } from "../core/call.js";
import { digest } from "../core/digest.js";
import type { Handler, Layer } from "../core/handler.js";
import { QUESTION_TTL_MS } from "../core/limits.js";
import { fault, type InputRequest, type Outcome, type TaskStart } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import { INVALID_PARAMS } from "../wire/json-rpc.js";
import { Sealer } from "./sealer.js";

interface SealedRound {
  readonly pin: string | undefined;
  readonly state: string | undefined;
  readonly expiresAt: number;
}

type SealedTask = readonly [capability: string, pin: string | undefined, taskId: string];

/**
 * A modern client carries a `requestState` or a task's id from one request to the next. This layer seals the server's
 * own inside one that names the replica, so that it cannot be changed, and serves only the same caller and call.
 */
export function continuations({ store, clock }: Runtime): Layer {
  const sealer = new Sealer(store);
  const roundOf = (call: Call) => digest([call.caller.id, call.method, call.name, call.arguments]);
  const ownerOf = (call: Call) => digest(["task", call.caller.id]);

  const seal = async (call: Call, outcome: InputRequest | TaskStart): Promise<Outcome> => {
    const pin = outcome.attempts.at(-1)?.provider;
    if (outcome.kind === "task") {
      const task: SealedTask = [call.name, pin, outcome.task.taskId];
      return { ...outcome, task: { ...outcome.task, taskId: await sealer.seal(task, ownerOf(call)) } };
    }
    const round: SealedRound = { pin, state: outcome.state, expiresAt: clock.now() + QUESTION_TTL_MS };
    return { ...outcome, state: await sealer.seal(round, roundOf(call)) };
  };

  const start = (inner: Handler, call: Call) =>
    inner(call).then((outcome) =>
      outcome.kind === "input" || outcome.kind === "task" ? seal(call, outcome) : outcome,
    );

  const nextRound = async (inner: Handler, call: Call): Promise<Outcome> => {
    const round = await sealer.open<SealedRound>(String(call.params.requestState), roundOf(call));
    if (!round || round.expiresAt < clock.now()) {
      const message = `The requestState ${round ? "has expired" : "was not issued for this caller and this call"}.`;
      return fault("invalid_arguments", message, { error: { code: INVALID_PARAMS, message } });
    }
    return start(inner, { ...call, pin: round.pin, params: { ...call.params, requestState: round.state } });
  };

  const aboutTask = async (inner: Handler, call: Call): Promise<Outcome> => {
    const task = await sealer.open<SealedTask>(call.name, ownerOf(call));
    if (!task) return fault("not_found", "There is no such task.");
    const [name, pin, taskId] = task;
    const outcome = await inner({ ...call, name, pin: pin ?? undefined, params: { ...call.params, taskId } });
    if (outcome.kind !== "result" || outcome.result.taskId === undefined) return outcome;
    return { ...outcome, result: { ...outcome.result, taskId: call.name } };
  };

  return (inner) => (call) => {
    if (call.isFollowed) return inner(call);
    if (isTaskMethod(call.method)) return aboutTask(inner, call);
    return call.params.requestState === undefined ? start(inner, call) : nextRound(inner, call);
  };
}
