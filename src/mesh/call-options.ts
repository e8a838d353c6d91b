// From what a library user passes to the fields of a Call.
import type * as Mcp from "@modelcontextprotocol/client";
import { BusyMap } from "../core/busy-map.js";
import type { Cancellation } from "../core/cancellation.js";
import { MeshError } from "../core/errors.js";
import { EMPTY, isObject, type JsonObject } from "../core/json.js";
import { MAX_JSON_DEPTH } from "../core/limits.js";
import { type LogLevel, type Notification, wantsLog } from "../core/messages.js";
import { fault } from "../core/outcome.js";

export interface CallOptions {
  /** An idempotency key. */
  readonly key?: string;
  readonly signal?: AbortSignal;
  /** How long the server may be silent. Progress starts the wait anew. */
  readonly timeoutMs?: number;
  readonly onProgress?: (progress: Mcp.Progress) => void;
  readonly onLog?: (message: Mcp.LoggingMessageNotificationParams) => void;
  /** The least severe message for `onLog`. Default: `info`. */
  readonly logLevel?: LogLevel;
  /** A label for the audit, such as a conversation's id. */
  readonly session?: string;
  /** Sent as the request's `_meta`. */
  readonly meta?: Readonly<JsonObject>;
}

/**
 * A copy of the arguments as they are now. They are checked at once and sent later, and a loop may change its object
 * in between.
 * @throws MeshError if they are no JSON object.
 */
export function argumentsOf(name: string, args: unknown): Readonly<JsonObject> {
  if (!isObject(args)) throw invalid(`The arguments for \`${name}\` must be an object.`);
  return args === EMPTY ? args : (snapshot(args, 1) as JsonObject);
}

/** Unlike structuredClone it shares the strings, which may be many megabytes. */
function snapshot(value: unknown, depth: number): unknown {
  if (typeof value !== "object" || value === null || typeof (value as JsonObject).toJSON === "function") return value;
  if (depth > MAX_JSON_DEPTH)
    throw invalid(`The arguments are circular, or nested deeper than ${MAX_JSON_DEPTH} levels.`);
  if (Array.isArray(value)) return value.map((item) => snapshot(item, depth + 1));
  const copy: JsonObject = { ...value };
  for (const key in copy) copy[key] = snapshot(copy[key], depth + 1);
  return copy;
}

/** @throws MeshError for a time that would end a write as soon as it had left. */
export function timeoutOf({ timeoutMs }: CallOptions): number | undefined {
  if (timeoutMs === undefined || (typeof timeoutMs === "number" && timeoutMs > 0)) return timeoutMs;
  throw invalid("`timeoutMs` must be a number of milliseconds above 0.");
}

function invalid(message: string): MeshError {
  return new MeshError(fault("invalid_arguments", message));
}

/** Gives what the listener returns, which may be a promise. */
export function listenersOf({ onProgress, onLog }: CallOptions, logLevel: string | undefined) {
  return ({ method, params = EMPTY }: Notification): unknown => {
    const { progressToken: _, ...own } = params;
    if (method === "notifications/progress") return onProgress?.(own as Mcp.Progress);
    return wantsLog(logLevel, own.level) && onLog?.(own as Mcp.LoggingMessageNotificationParams);
  };
}

const cancellationsBySignal = new WeakMap<AbortSignal, BusyMap<Cancellation, Cancellation>>();

/** One listener for each signal: a graph passes the same one to all its calls, and Node warns at the eleventh. */
export function cancelOnAbort(signal: AbortSignal, cancellation: Cancellation): () => void {
  if (signal.aborted) cancellation.cancel();
  const known = cancellationsBySignal.get(signal);
  const cancellations = known ?? new BusyMap();
  if (!known) {
    cancellationsBySignal.set(signal, cancellations);
    signal.addEventListener("abort", () => {
      for (const each of cancellations.values()) each.cancel();
    });
  }
  cancellations.set(cancellation, cancellation);
  return () => cancellations.delete(cancellation);
}
