import type { Call } from "../../core/call.js";
import type { JsonObject } from "../../core/json.js";
import type { Question } from "../../core/messages.js";
import { cancelled, type Fault, fault } from "../../core/outcome.js";

interface Answers {
  readonly kind: "answers";
  readonly inputResponses: JsonObject | undefined;
}

/** One after another: a person is not shown several dialogs at once. */
export async function answerAll(call: Call, questions: Readonly<Record<string, Question>>): Promise<Answers | Fault> {
  const entries: [string, JsonObject][] = [];
  for (const [key, question] of Object.entries(questions)) {
    const answer = call.ask && (await call.cancellation.race(call.ask(question, key)));
    if (!answer) return cancelled("answered");
    if (answer.error) {
      const message = `The server's question was not answered. ${answer.error.message}`;
      return fault("upstream_error", message, { delivery: "answered" });
    }
    entries.push([key, answer.result]);
  }
  return { kind: "answers", inputResponses: entries.length > 0 ? Object.fromEntries(entries) : undefined };
}
