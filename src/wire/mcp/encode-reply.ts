// From an Outcome to the answer that a client of either era is sent.
import type { Call } from "../../core/call.js";
import { stringifyJson } from "../../core/exact-json.js";
import { asArray, asObject, isEmpty, isObject, type JsonObject } from "../../core/json.js";
import type { Answer, RpcError } from "../../core/messages.js";
import type { Fault, Outcome } from "../../core/outcome.js";
import { INTERNAL_ERROR, INVALID_PARAMS } from "../json-rpc.js";
import {
  type Era,
  FAULT_KEY,
  MISSING_CAPABILITY,
  RESOURCE_NOT_FOUND,
  SERVER_INFO_KEY,
  URL_ELICITATION_REQUIRED,
} from "./protocol.js";

/** Adds what every modern result says about itself. */
export type Stamp = (result: Readonly<JsonObject>, resultType?: string) => JsonObject;

export function stampOf(serverInfo: Readonly<JsonObject>): Stamp {
  const ownMeta = { [SERVER_INFO_KEY]: serverInfo };
  return (result, resultType = "complete") => ({
    resultType,
    ...result,
    _meta: result._meta === undefined ? ownMeta : { ...asObject(result._meta), ...ownMeta },
  });
}

/** A reply may depend on who asked, and a change is announced, so no cache is invited to keep it. */
export const UNCACHED = { ttlMs: 0, cacheScope: "private" } as const;

export function encodeModernReply(outcome: Outcome, call: Call, stamp: Stamp): Answer {
  switch (outcome.kind) {
    case "result":
      return { result: stamp(call.method === "resources/read" ? cacheable(outcome.result) : outcome.result) };
    case "input": {
      const inputRequests = isEmpty(outcome.questions) ? undefined : outcome.questions;
      return { result: stamp({ inputRequests, requestState: outcome.state }, "input_required") };
    }
    case "task":
      return { result: stamp(outcome.task, "task") };
    case "fault": {
      const inputRequests = urlQuestionsOf(outcome, call);
      if (inputRequests) return { result: stamp({ inputRequests }, "input_required") };
      const answer = encodeFault(outcome, call, "modern");
      return answer.error ? answer : { result: stamp(answer.result) };
    }
  }
}

export function encodeLegacyReply(outcome: Outcome, call: Call): Answer {
  if (outcome.kind === "result") return { result: legacyResult(outcome.result) };
  if (outcome.kind === "fault") return encodeFault(outcome, call, "legacy");
  return {
    error: { code: INTERNAL_ERROR, message: "The call is not finished, and a legacy client cannot go on with it" },
  };
}

/** Before 2026, structured output had to be an object, and a client refuses a list or a result that has any other. */
export function legacyTool(tool: Readonly<JsonObject>): Readonly<JsonObject> {
  return asObject(tool.outputSchema).type === "object" ? tool : { ...tool, outputSchema: undefined };
}

function legacyResult(result: Readonly<JsonObject>): Readonly<JsonObject> {
  const { structuredContent, content } = result;
  if (structuredContent === undefined || isObject(structuredContent)) return result;
  const asText = [{ type: "text", text: stringifyJson(structuredContent) }];
  return { ...result, structuredContent: undefined, content: asArray(content).length > 0 ? content : asText };
}

/** A fault as a tool's result, which a model gets to read. */
export function faultResult(fault: Fault): JsonObject {
  return { content: [{ type: "text", text: fault.message }], isError: true, _meta: { [FAULT_KEY]: publicPart(fault) } };
}

/** A fault as a JSON-RPC error. */
export function faultError(fault: Fault): RpcError {
  const isClients = fault.code === "not_found" || fault.code === "invalid_arguments";
  return {
    code: isClients ? INVALID_PARAMS : INTERNAL_ERROR,
    message: fault.message,
    data: { [FAULT_KEY]: publicPart(fault) },
  };
}

function encodeFault(fault: Fault, call: Call, era: Era): Answer {
  const { code, error } = fault;
  if (code === "not_found") {
    const own = faultError(fault);
    if (!call.method.startsWith("resources/")) return { error: own };
    return {
      error: forEra({ ...own, code: RESOURCE_NOT_FOUND, data: { uri: call.name, ...asObject(own.data) } }, era),
    };
  }
  // These ask something of the client program, not of the model.
  const isForClient = error?.code === (era === "modern" ? MISSING_CAPABILITY : URL_ELICITATION_REQUIRED);
  if (error && (isForClient || code === "invalid_arguments")) return { error };
  if (call.method === "tools/call") return { result: faultResult(fault) };
  return { error: error ? forEra(error, era) : faultError(fault) };
}

function publicPart({ code, delivery, message, attempts, error, retryAfterMs, id, ledger }: Fault): JsonObject {
  return { code, delivery, message, attempts, error, retryAfterMs, id, ledger };
}

function forEra(error: RpcError, era: Era): RpcError {
  if (era === "legacy") return error;
  if (error.code === RESOURCE_NOT_FOUND) return { ...error, code: INVALID_PARAMS };
  return error.code === URL_ELICITATION_REQUIRED ? { ...error, code: INTERNAL_ERROR } : error;
}

/** capmesh may have rewritten the result for this caller, so it is private whatever the server said. */
function cacheable(result: Readonly<JsonObject>): JsonObject {
  return { ...result, ...UNCACHED, ttlMs: result.ttlMs ?? UNCACHED.ttlMs };
}

/** A legacy server's "send the user to these pages, then call again", as a modern client is asked it. */
function urlQuestionsOf({ error }: Fault, call: Call): JsonObject | undefined {
  if (error?.code !== URL_ELICITATION_REQUIRED || !asObject(call.clientCapabilities.elicitation).url) return undefined;
  const wasRefused = Object.values(asObject(call.params.inputResponses)).some(
    (answer) => asObject(answer).action !== "accept",
  );
  const pages = asArray(asObject(error.data).elicitations);
  if (wasRefused || pages.length === 0) return undefined;
  return Object.fromEntries(
    pages.map((params, index) => [`page${index + 1}`, { method: "elicitation/create", params }]),
  );
}
