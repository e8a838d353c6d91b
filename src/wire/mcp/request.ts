// Between a Call and the `params` of an MCP request.

import type { Call } from "../../core/call.js";
import { asObject, EMPTY, isObject, type JsonObject } from "../../core/json.js";
import { traceparentOf } from "../../core/trace.js";
import { IDENTITY } from "../../core/version.js";
import type { Request } from "../json-rpc.js";
import {
  CLIENT_CAPABILITIES_KEY,
  CLIENT_INFO_KEY,
  type Era,
  IDEMPOTENCY_KEY,
  LEDGER_KEY,
  LOG_LEVEL_KEY,
  MODERN_VERSION,
  NAME_PARAMETERS,
  VERSION_KEY,
} from "./protocol.js";

/** The part of a Call that the request's body gives. */
export type CallBody = Pick<Call, "name" | "arguments" | "params" | "meta" | "key" | "ledger">;

/** Keys of `_meta` that each hop writes anew. */
const HOP_KEYS = new Set([
  VERSION_KEY,
  CLIENT_INFO_KEY,
  CLIENT_CAPABILITIES_KEY,
  LOG_LEVEL_KEY,
  IDEMPOTENCY_KEY,
  LEDGER_KEY,
  "progressToken",
]);

/** The body of the call, or a sentence that says what is wrong with it. */
export function decodeRequest({ method, params }: Request): CallBody | string {
  const nameParameter = NAME_PARAMETERS.get(method);
  const name = nameParameter ? params[nameParameter] : referenceName(params.ref);
  if (typeof name !== "string") return `\`${nameParameter ?? "ref"}\` must name what ${method} acts on`;
  const args = params.arguments ?? EMPTY;
  if (!isObject(args)) return "`arguments` must be an object";
  const meta = asObject(params._meta);
  const key = meta[IDEMPOTENCY_KEY];
  if (key !== undefined && typeof key !== "string") return `\`${IDEMPOTENCY_KEY}\` must be a string`;
  const ledger = meta[LEDGER_KEY];
  if (ledger !== undefined && typeof ledger !== "string") return `\`${LEDGER_KEY}\` must be a string`;
  if (params.requestState !== undefined && typeof params.requestState !== "string") {
    return "`requestState` must be a string";
  }
  if (params.inputResponses !== undefined && !isAnswers(params.inputResponses)) {
    return "`inputResponses` must hold an object for each answer";
  }
  if (method === "completion/complete" && !isCompletion(params)) {
    return "`argument` needs a `name` and a `value`. Those, and each of `context.arguments`, must be strings";
  }
  return {
    name,
    arguments: args,
    // `task` asks for a task of the 2025 kind, which capmesh does not offer.
    params: without(params, (key) => key === nameParameter || key === "arguments" || key === "_meta" || key === "task"),
    meta: without(meta, (key) => HOP_KEYS.has(key)),
    key,
    ledger,
  };
}

/** The request's id doubles as its progress token. Progress is always asked for, since it resets the timeout. */
export function encodeRequest(call: Call, id: number, era: Era): JsonObject {
  const { method } = call;
  const params: JsonObject = { ...call.params };
  const nameParameter = NAME_PARAMETERS.get(method);
  if (nameParameter) params[nameParameter] = call.name;
  else if (method === "completion/complete") params.ref = renamedReference(asObject(params.ref), call.name);
  if (method === "tools/call" || method === "prompts/get") params.arguments = call.arguments;

  const meta: JsonObject =
    era === "modern"
      ? {
          [VERSION_KEY]: MODERN_VERSION,
          [CLIENT_INFO_KEY]: IDENTITY,
          [CLIENT_CAPABILITIES_KEY]: call.clientCapabilities,
        }
      : {};
  if (call.target) meta.progressToken = id;
  if (era === "modern" && call.logLevel !== undefined) meta[LOG_LEVEL_KEY] = call.logLevel;
  if (call.trace) meta.traceparent = traceparentOf(call.trace);
  if (call.key !== undefined) meta[IDEMPOTENCY_KEY] = call.key;
  if (call.ledger !== undefined) meta[LEDGER_KEY] = call.ledger;
  if (era === "modern" || call.target) params._meta = call.meta === EMPTY ? meta : { ...call.meta, ...meta };
  return params;
}

function referenceName(reference: unknown): unknown {
  const { type, name, uri } = asObject(reference);
  return type === "ref/prompt" ? name : uri;
}

function renamedReference(reference: Readonly<JsonObject>, name: string): JsonObject {
  return { ...reference, [reference.type === "ref/prompt" ? "name" : "uri"]: name };
}

function isCompletion({ argument, context }: Readonly<JsonObject>): boolean {
  const { name, value } = asObject(argument);
  return [name, value, ...Object.values(asObject(asObject(context).arguments))].every(
    (text) => typeof text === "string",
  );
}

function isAnswers(value: unknown): boolean {
  return isObject(value) && Object.values(value).every(isObject);
}

/** Allocates nothing in the usual case, where no key is left. */
function without(object: Readonly<JsonObject>, isDropped: (key: string) => boolean): Readonly<JsonObject> {
  for (const key in object) {
    if (!isDropped(key)) return Object.fromEntries(Object.entries(object).filter(([key]) => !isDropped(key)));
  }
  return EMPTY;
}
