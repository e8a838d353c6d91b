import type * as Mcp from "@modelcontextprotocol/client";
import type { Caller } from "../core/caller.js";
import { asObject, isObject, type JsonObject } from "../core/json.js";
import type { Logger } from "../core/logger.js";
import {
  type Answer,
  cannotAnswer,
  kindOf,
  type Question,
  type QuestionKind,
  TASKS_EXTENSION,
} from "../core/messages.js";
import { messageOf } from "../core/outcome.js";
import { INTERNAL_ERROR } from "../wire/json-rpc.js";

export interface QuestionContext {
  /** Whose call raised the question. */
  readonly caller: Caller;
  /** The name or URI that was called. */
  readonly name: string;
  readonly signal: AbortSignal;
}

type Answerer<Params, Result> = (params: Params, context: QuestionContext) => Result | Promise<Result>;

/** How the application answers a server's questions. A server is told only of those that have a handler. */
export interface Answerers {
  readonly elicitation?: Answerer<Mcp.ElicitRequestParams, Mcp.ElicitResult>;
  readonly sampling?: Answerer<Mcp.CreateMessageRequestParams, Mcp.CreateMessageResult>;
  readonly roots?: Answerer<unknown, Mcp.ListRootsResult>;
}

export function answerableBy(answerers: Answerers): QuestionKind[] {
  return (["elicitation", "sampling", "roots"] as const).filter((kind) => answerers[kind]);
}

export function capabilitiesOf(answerers: Answerers): JsonObject {
  const declared = answerableBy(answerers).map((kind) => [kind, kind === "elicitation" ? { form: {}, url: {} } : {}]);
  return { ...Object.fromEntries(declared), extensions: { [TASKS_EXTENSION]: {} } };
}

export async function answer(
  answerers: Answerers,
  question: Question,
  context: QuestionContext,
  logger: Logger,
): Promise<Answer> {
  const kind = kindOf(question);
  const answerer = kind && (answerers[kind] as Answerer<unknown, JsonObject> | undefined);
  if (!answerer) return cannotAnswer(question);
  try {
    const result = await answerer(question.params ?? {}, context);
    if (!isObject(result)) throw new TypeError("It returned no object");
    return { result: kind === "elicitation" ? withDefaults(result, question) : result };
  } catch (error) {
    // The application's exception is not for a server to read.
    logger.error({ err: error }, `The ${kind} handler failed: ${messageOf(error)}`);
    return { error: { code: INTERNAL_ERROR, message: `The client's ${kind} handler failed` } };
  }
}

/** A field that an accepted form leaves out takes the default that the form gives for it. */
function withDefaults(result: JsonObject, { params }: Question): JsonObject {
  if (result.action !== "accept" || params?.mode === "url") return result;
  const fields = Object.entries(asObject(asObject(params?.requestedSchema).properties));
  const defaults = fields
    .map(([name, field]) => [name, asObject(field).default])
    .filter(([, value]) => value !== undefined);
  return { ...result, content: { ...Object.fromEntries(defaults), ...asObject(result.content) } };
}
