import type * as Mcp from "@modelcontextprotocol/client";
import type { Call } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { asObject, isObject, type JsonObject } from "../core/json.js";
import { canAnswer, kindOf, type LogLevel, type Question, type QuestionKind } from "../core/messages.js";
import { cancelled, missingCapability } from "../core/outcome.js";
import { explain } from "../schema/explain.js";
import { validatorOf } from "../schema/validator.js";
import { Interruption, ToolError } from "./tool-error.js";

/** What a tool, a prompt or a resource is told about its call. Its members can be taken apart from it. */
export class Context {
  readonly #call: Call;
  #asked: Set<string> | undefined;

  /** @internal */
  constructor(call: Call) {
    this.#call = call;
  }

  /** Aborted when the caller no longer wants the result. */
  get signal(): AbortSignal {
    return this.#call.cancellation.signal;
  }

  get caller(): Caller {
    return this.#call.caller;
  }

  /** The call's idempotency key. A write always has one, and `reconcile` gets the same as the `run` that it asks after. */
  get key(): string | undefined {
    return this.#call.claim?.key ?? this.#call.key;
  }

  /** The request's `_meta`. */
  get meta(): Readonly<JsonObject> {
    return this.#call.meta;
  }

  /** Reports how far the work is, which also resets the caller's timeout. */
  get progress(): (progress: number, total?: number, message?: string) => void {
    return (progress, total, message) =>
      this.#call.notify({ method: "notifications/progress", params: { progress, total, message } });
  }

  /** Sends a log message to the client, if it wants that level. */
  get log(): (level: LogLevel, data: unknown) => void {
    return (level, data) => this.#call.notify({ method: "notifications/message", params: { level, data } });
  }

  /** Whether the client can answer this kind of question. Asking one that it cannot ends the call. */
  get canAsk(): (kind: QuestionKind) => boolean {
    return (kind) => Boolean(this.#call.clientCapabilities[kind]);
  }

  /** Asks the user, and waits. The function is not run again, whichever era the client speaks. */
  get elicit(): (
    params: Omit<Mcp.ElicitRequestURLParams, "elicitationId"> | Mcp.ElicitRequestFormParams,
    key?: string,
  ) => Promise<Mcp.ElicitResult> {
    return async (params, key) => checkedForm(params, await this.#ask({ method: "elicitation/create", params }, key));
  }

  /** Asks the client's model. */
  get sample(): (params: Mcp.CreateMessageRequestParams, key?: string) => Promise<Mcp.CreateMessageResult> {
    return (params, key) =>
      this.#ask({ method: "sampling/createMessage", params }, key) as Promise<Mcp.CreateMessageResult>;
  }

  get roots(): (key?: string) => Promise<Mcp.ListRootsResult> {
    return (key) => this.#ask({ method: "roots/list", params: {} }, key) as Promise<Mcp.ListRootsResult>;
  }

  async #ask(question: Question, wanted: string | undefined): Promise<JsonObject> {
    const { params, ask, clientCapabilities, cancellation } = this.#call;
    this.#asked ??= new Set();
    // A question that is asked again, as in a loop, is a new question.
    const key = wanted !== undefined && !this.#asked.has(wanted) ? wanted : `${wanted ?? "q"}${this.#asked.size + 1}`;
    this.#asked.add(key);
    const given = asObject(params.inputResponses)[key];
    if (isObject(given)) return given;
    if (!ask || !canAnswer(clientCapabilities, question)) throw new Interruption(missingFor(question));
    const answer = await cancellation.race(ask(question, key));
    if (!answer) throw new Interruption(cancelled("unknown"));
    if (answer.error) throw new ToolError(`The client did not answer: ${answer.error.message}`);
    return answer.result;
  }
}

export function missingFor(question: Question) {
  return missingCapability({
    [kindOf(question) ?? question.method]: question.params?.mode === "url" ? { url: {} } : {},
  });
}

function checkedForm(params: JsonObject, answer: JsonObject): Mcp.ElicitResult {
  if (!["accept", "decline", "cancel"].includes(answer.action as string))
    throw new ToolError("The client's answer has no `action`.");
  const schema = answer.action === "accept" ? params.requestedSchema : undefined;
  const errors = isObject(schema) ? validatorOf(schema).check(answer.content ?? {}) : undefined;
  if (errors) throw new ToolError(`The answer does not fit the form. ${explain(errors)}`);
  return answer as Mcp.ElicitResult;
}
