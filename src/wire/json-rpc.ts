import { parseJson, stringifyJson } from "../core/exact-json.js";
import { EMPTY, isObject, type JsonObject } from "../core/json.js";
import type { Answer, Notification, RpcError } from "../core/messages.js";
import { messageOf } from "../core/outcome.js";

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
export const METHOD_NOT_FOUND = -32601;
export const INVALID_PARAMS = -32602;
export const INTERNAL_ERROR = -32603;

export type Id = string | number | bigint;

export interface Request {
  readonly kind: "request";
  readonly id: Id;
  readonly method: string;
  readonly params: Readonly<JsonObject>;
}

export interface Notice extends Notification {
  readonly kind: "notification";
  readonly params: Readonly<JsonObject>;
}

export interface Response {
  readonly kind: "response";
  /** `null` where the peer could not read the request's id. */
  readonly id: Id | null;
  readonly answer: Answer;
}

/** Text that is no JSON-RPC message, with the error that tells its sender so. */
export interface Invalid {
  readonly kind: "invalid";
  readonly id: Id | null;
  readonly error: RpcError;
}

export type Message = Request | Notice | Response | Invalid;

/** Never throws. */
export function readMessage(text: string): Message {
  let value: unknown;
  try {
    value = parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) return invalid(null, error.message);
    return invalid(null, `The message is not valid JSON: ${messageOf(error)}`, PARSE_ERROR);
  }
  if (Array.isArray(value)) return invalid(null, "Batches are not supported: send one message at a time");
  if (!isObject(value)) return invalid(null, "A message must be a JSON object");

  const { method, params = EMPTY, result, error } = value;
  const id = isId(value.id) ? value.id : null;
  if (value.jsonrpc !== "2.0") return invalid(id, 'A message must have `"jsonrpc": "2.0"`');
  if (method === undefined) {
    if (isRpcError(error)) return { kind: "response", id, answer: { error } };
    if (isObject(result) && id !== null) return { kind: "response", id, answer: { result } };
    return invalid(id, "A message must have a `method`, an object as `result`, or an `error`");
  }
  if (typeof method !== "string") return invalid(id, "`method` must be a string");
  if (!isObject(params) && params !== null) return invalid(id, "`params` must be an object");
  if (value.id === undefined) return { kind: "notification", method, params: params ?? EMPTY };
  if (id === null) return invalid(id, "`id` must be a string or a number");
  return { kind: "request", id, method, params: params ?? EMPTY };
}

/** The id at either end of a message that was too long to keep, if it can be told from an `id` further inside. */
export function idAtEdges(head: string, tail: string): Id | null {
  const id = /"id"\s*:\s*(-?\d+|"[^"\\]*")/.source;
  const plainField = /"\w+"\s*:\s*"[^"\\]*"/.source;
  const found =
    new RegExp(`^\\s*\\{\\s*(?:${plainField}\\s*,\\s*)*${id}\\s*,`).exec(head) ??
    new RegExp(`${id}\\s*(?:,\\s*${plainField}\\s*)*\\}\\s*$`).exec(tail);
  const message = readMessage(`{"id":${found?.[1]}}`);
  return message.kind === "invalid" ? message.id : null;
}

export function requestText(id: Id, method: string, params: unknown): string {
  return stringifyJson({ jsonrpc: "2.0", id, method, params });
}

export function notificationText({ method, params }: Notification): string {
  return stringifyJson({ jsonrpc: "2.0", method, params });
}

/** `result` is JSON text already, so that a list is serialised once for all who ask. */
export function resultText(id: Id | null, result: string): string {
  return `{"jsonrpc":"2.0","id":${typeof id === "string" ? JSON.stringify(id) : id},"result":${result}}`;
}

export function errorText(id: Id | null, error: RpcError): string {
  return stringifyJson({ jsonrpc: "2.0", id, error });
}

export function answerText(id: Id, answer: Answer): string {
  return answer.error ? errorText(id, answer.error) : resultText(id, stringifyJson(answer.result));
}

export function isRpcError(value: unknown): value is RpcError {
  return isObject(value) && typeof value.code === "number" && typeof value.message === "string";
}

function isId(value: unknown): value is Id {
  return typeof value === "string" || typeof value === "number" || typeof value === "bigint";
}

function invalid(id: Id | null, message: string, code = INVALID_REQUEST): Invalid {
  return { kind: "invalid", id, error: { code, message } };
}
