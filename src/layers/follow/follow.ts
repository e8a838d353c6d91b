import type { Call } from "../../core/call.js";
import { type Clock, sleep } from "../../core/clock.js";
import type { Handler, Layer } from "../../core/handler.js";
import { isEmpty, type JsonObject } from "../../core/json.js";
import { MAX_QUESTION_ROUNDS } from "../../core/limits.js";
import { fault, type InputRequest, type Outcome } from "../../core/outcome.js";
import { answerAll } from "./answer-all.js";
import { pollTask } from "./poll-task.js";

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

async function followToEnd(inner: Handler, call: Call, first: Outcome, clock: Clock): Promise<Outcome> {
  let outcome = first;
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
  if (outcome.kind !== "task") return outcome;
  return { ...(await pollTask(inner, call, outcome, clock)), attempts: outcome.attempts };
}
