import { randomUUID } from "node:crypto";
import type { Call } from "../core/call.js";
import { Cancellation } from "../core/cancellation.js";
import type { Clock, Timer } from "../core/clock.js";
import type { Handler, Layer } from "../core/handler.js";
import { asObject, asString, isObject } from "../core/json.js";
import { MAX_SUSPENDED_CALLS, QUESTION_TTL_MS } from "../core/limits.js";
import type { Answer, Question } from "../core/messages.js";
import { fault, NO_ATTEMPTS, type Outcome } from "../core/outcome.js";
import { INTERNAL_ERROR } from "../wire/json-rpc.js";

const TICKET_PREFIX = "suspended:";

/**
 * A legacy server or a kit tool asks in the middle of a call, and waits. A modern client takes a question only as the
 * end of a request, and answers in a new one. This layer keeps the one call running across those requests.
 */
export function suspend(clock: Clock): Layer {
  const suspended = new Map<string, SuspendableCall>();
  return (inner) => (call) => {
    const ticket = asString(call.params.requestState);
    if (ticket?.startsWith(TICKET_PREFIX)) return suspended.get(ticket)?.resume(call) ?? Promise.resolve(GONE);
    const { elicitation, sampling, roots } = call.clientCapabilities;
    if (call.ask || call.lifetime || !(elicitation || sampling || roots)) return inner(call);
    return new SuspendableCall(suspended, clock).start(inner, call);
  };
}

const GONE = fault("outcome_unknown", "The call that asked this question is no longer waiting for the answer.", {
  delivery: "unknown",
});

interface Round {
  readonly call: Call;
  readonly resolve: (outcome: Outcome | Promise<Outcome>) => void;
}

class SuspendableCall {
  readonly #suspended: Map<string, SuspendableCall>;
  readonly #clock: Clock;
  readonly #cancellation = new Cancellation();
  readonly #cancel = () => this.#cancellation.cancel();
  #questions: Map<string, { question: Question; answer: (answer: Answer) => void }> | undefined;
  /** The client's requests that are open now. There are none while it works out its answer. */
  #rounds: Round[] = [];
  #finished: Promise<Outcome> | undefined;
  #ticket: string | undefined;
  #expiry: Timer | undefined;

  constructor(suspended: Map<string, SuspendableCall>, clock: Clock) {
    this.#suspended = suspended;
    this.#clock = clock;
  }

  start(inner: Handler, call: Call): Promise<Outcome> {
    const first = this.#join(call);
    const running = inner({
      ...call,
      cancellation: this.#cancellation,
      notify: (notification) => this.#rounds.at(-1)?.call.notify(notification),
      ask: (question, key) => this.#ask(question, key),
    });
    const finish = () => {
      this.#finished = running;
      this.#report();
    };
    running.then(finish, finish);
    return first;
  }

  resume(call: Call): Promise<Outcome> {
    const round = this.#join(call);
    for (const [key, result] of Object.entries(asObject(call.params.inputResponses))) {
      if (isObject(result)) this.#answer(key, { result });
    }
    this.#report();
    return round;
  }

  #join(call: Call): Promise<Outcome> {
    call.cancellation.on(this.#cancel);
    return new Promise((resolve) => this.#rounds.push({ call, resolve }));
  }

  #ask(question: Question, key: string): Promise<Answer> {
    if (!this.#ticket && this.#suspended.size >= MAX_SUSPENDED_CALLS) {
      return Promise.resolve(refusal("Too many calls are waiting for an answer"));
    }
    this.#ticket ??= TICKET_PREFIX + randomUUID();
    this.#suspended.set(this.#ticket, this);
    // Questions that are asked together go out together.
    queueMicrotask(() => this.#report());
    return new Promise((answer) => {
      this.#questions ??= new Map();
      this.#questions.set(key, { question, answer });
    });
  }

  #answer(key: string, answer: Answer): void {
    this.#questions?.get(key)?.answer(answer);
    this.#questions?.delete(key);
  }

  /** Ends the open requests, if there is a final outcome or a question to end them with. */
  #report(): void {
    if (this.#rounds.length === 0 || !(this.#finished || this.#questions?.size)) return;
    const outcome = this.#finished ?? this.#inputRequest();
    for (const { call, resolve } of this.#rounds.splice(0)) {
      call.cancellation.off(this.#cancel);
      resolve(outcome);
    }
    this.#expiry?.cancel();
    if (this.#finished) this.#forget();
    else {
      this.#expiry = this.#clock.later(QUESTION_TTL_MS, () => {
        if (this.#rounds.length > 0) return;
        this.#cancel();
        this.#forget();
      });
    }
  }

  #inputRequest(): Outcome {
    const questions = Object.fromEntries([...(this.#questions ?? [])].map(([key, { question }]) => [key, question]));
    return { kind: "input", questions, state: this.#ticket, attempts: NO_ATTEMPTS };
  }

  #forget(): void {
    if (this.#ticket === undefined) return;
    this.#suspended.delete(this.#ticket);
    for (const key of this.#questions?.keys() ?? []) this.#answer(key, refusal("The client did not answer"));
  }
}

function refusal(message: string): Answer {
  return { error: { code: INTERNAL_ERROR, message } };
}
