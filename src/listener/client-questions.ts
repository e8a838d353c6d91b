import { randomUUID } from "node:crypto";
import type { Cancellation } from "../core/cancellation.js";
import type { Clock } from "../core/clock.js";
import { QUESTION_TTL_MS } from "../core/limits.js";
import { type Answer, cannotAnswer, type Question } from "../core/messages.js";
import { type Id, INTERNAL_ERROR, notificationText, type Response, requestText } from "../wire/json-rpc.js";

const UNANSWERED = { error: { code: INTERNAL_ERROR, message: "The client did not answer" } };

/** The requests that we have sent to one legacy client, until it answers. */
export class ClientQuestions {
  readonly #clock: Clock;
  readonly #open = new Map<Id | null, (answer: Answer) => void>();
  #lastId = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  ask(question: Question, send: (text: string) => boolean, cancellation: Cancellation): Promise<Answer> {
    const id = ++this.#lastId;
    // A modern server's question for a visit to a page has no id, which a legacy client needs.
    const params =
      question.params?.mode === "url" ? { elicitationId: randomUUID(), ...question.params } : question.params;
    if (!send(requestText(id, question.method, params))) return Promise.resolve(cannotAnswer(question));
    return new Promise((resolve) => {
      const settle = (answer: Answer) => {
        this.#open.delete(id);
        timer.cancel();
        cancellation.off(withdraw);
        resolve(answer);
      };
      const withdraw = () => {
        send(notificationText({ method: "notifications/cancelled", params: { requestId: id } }));
        settle(UNANSWERED);
      };
      const timer = this.#clock.later(QUESTION_TTL_MS, withdraw);
      this.#open.set(id, settle);
      cancellation.on(withdraw);
    });
  }

  answer({ id, answer }: Response): void {
    this.#open.get(id)?.(answer);
  }

  /** No answer can come any more. */
  abandon(): void {
    for (const settle of this.#open.values()) settle(UNANSWERED);
  }
}
