// From a server's answer to an Outcome.
import { stringifyJson } from "../../core/exact-json.js";
import { asArray, asObject, asString, isObject, type JsonObject } from "../../core/json.js";
import type { Answer, Question } from "../../core/messages.js";
import {
  errorOf,
  FAULT_CODES,
  type Fault,
  fault,
  NO_ATTEMPTS,
  type Outcome,
  resultOf,
  type TaskStart,
} from "../../core/outcome.js";
import { excerpt } from "../../core/wording.js";
import { isRpcError } from "../json-rpc.js";
import { FAULT_KEY, RELATED_TASK_KEY, SERVER_INFO_KEY } from "./protocol.js";

export function decodeReply(answer: Answer): Outcome {
  if (answer.error) return relayedFault(asObject(answer.error.data)[FAULT_KEY]) ?? errorOf(answer.error);
  const { result } = answer;
  switch (result.resultType) {
    case undefined:
    case "complete":
      return (result.isError === true && relayedFault(asObject(result._meta)[FAULT_KEY])) || resultOf(endToEnd(result));
    case "input_required": {
      const questions = asObject(result.inputRequests);
      if (!Object.values(questions).every(isQuestion)) return malformed("a request for input that is no question");
      const state = asString(result.requestState);
      return { kind: "input", questions: questions as Record<string, Question>, state, attempts: NO_ATTEMPTS };
    }
    case "task":
      if (typeof result.taskId !== "string") return malformed("a task with no id");
      return { kind: "task", task: endToEnd(result) as TaskStart["task"], attempts: NO_ATTEMPTS };
    default:
      return malformed(`the unknown resultType ${excerpt(stringifyJson(result.resultType), 40)}`);
  }
}

/** The result, less what speaks only of the hop that it came over. */
function endToEnd(result: JsonObject): JsonObject {
  if (result.resultType === undefined && result._meta === undefined) return result;
  const { resultType: _, _meta, ...kept } = result;
  for (const key in asObject(_meta)) {
    if (key === SERVER_INFO_KEY || key === RELATED_TASK_KEY) continue;
    const { [SERVER_INFO_KEY]: _server, [RELATED_TASK_KEY]: _task, ...meta } = asObject(_meta);
    return { ...kept, _meta: meta };
  }
  return kept;
}

/** Another capmesh hop's fault stays a fault, with its own delivery, so that it is never taken for the tool's answer. */
function relayedFault(value: unknown): Fault | undefined {
  if (!isObject(value)) return undefined;
  const code = FAULT_CODES.find((known) => known === value.code);
  if (code === undefined || typeof value.message !== "string") return undefined;
  return fault(code, value.message, {
    delivery: deliveryOf(value.delivery),
    attempts: asArray(value.attempts)
      .map(asObject)
      .map(({ provider, delivery, cause }) => ({
        provider: asString(provider) ?? "unknown",
        delivery: deliveryOf(delivery),
        cause: asString(cause),
      })),
    error: isRpcError(value.error) ? value.error : undefined,
    retryAfterMs: typeof value.retryAfterMs === "number" ? value.retryAfterMs : undefined,
    ledger: asString(value.ledger),
    id: asString(value.id),
    isRelayed: true,
  });
}

function deliveryOf(value: unknown): Fault["delivery"] {
  return value === "unsent" || value === "answered" ? value : "unknown";
}

function isQuestion(value: unknown): boolean {
  return isObject(value) && typeof value.method === "string";
}

function malformed(what: string): Fault {
  return fault("upstream_error", `The server answered with ${what}.`, { delivery: "answered" });
}
