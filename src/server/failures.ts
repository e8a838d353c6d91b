import { randomUUID } from "node:crypto";
import type { Call } from "../core/call.js";
import { asObject } from "../core/json.js";
import type { Logger } from "../core/logger.js";
import { cancelled, errorOf, fault, messageOf, type Outcome, resultOf } from "../core/outcome.js";
import type { TaskEnd } from "../tasks/task-record.js";
import { INTERNAL_ERROR, INVALID_PARAMS } from "../wire/json-rpc.js";
import { faultError, faultResult } from "../wire/mcp/encode-reply.js";
import { ERROR_CODE_KEY } from "../wire/mcp/protocol.js";
import { Interruption, ToolError } from "./tool-error.js";

/** What the caller learns of an exception in a user's function: a ToolError's words, or else only a reference. */
export function outcomeOfError(error: unknown, call: Call, logger: Logger): Outcome {
  if (error instanceof Interruption) return error.fault;
  if (error instanceof ToolError) {
    return error.nothingHappened ? fault("unavailable", error.message) : failure(call, error.message, error.code);
  }
  if (call.cancellation.cancelled) return cancelled("unknown");
  const reference = randomUUID().slice(0, 8);
  logger.error(
    { err: error, tool: call.name, reference },
    `\`${call.name}\` failed (${reference}): ${messageOf(error)}`,
  );
  return failure(
    call,
    `\`${call.name}\` failed with an internal error. The server's log has it under ${reference}.`,
    INTERNAL_ERROR,
  );
}

/** A tool's own error completes its task. Only an internal error fails it. */
export function taskEndOf(outcome: Outcome): TaskEnd {
  if (outcome.kind === "fault") {
    const isForModel = outcome.code === "invalid_arguments";
    return isForModel
      ? { status: "completed", result: faultResult(outcome) }
      : { status: "failed", error: faultError(outcome) };
  }
  const result = asObject(outcome.kind === "result" && outcome.result);
  if (asObject(result._meta)[ERROR_CODE_KEY] !== INTERNAL_ERROR) return { status: "completed", result };
  const [{ text }] = result.content as [{ text: string }];
  return { status: "failed", error: { code: INTERNAL_ERROR, message: text } };
}

function failure({ method }: Call, message: string, code: number | undefined): Outcome {
  if (method !== "tools/call") return errorOf({ code: code ?? INVALID_PARAMS, message });
  const result = { content: [{ type: "text", text: message }], isError: true };
  return resultOf(code === undefined ? result : { ...result, _meta: { [ERROR_CODE_KEY]: code } });
}
