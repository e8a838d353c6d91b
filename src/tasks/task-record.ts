import type { Call } from "../core/call.js";
import type { JsonObject } from "../core/json.js";
import type { Question, RpcError } from "../core/messages.js";

/** How long a finished task can still be fetched. */
export const RETAIN_MS = 24 * 60 * 60_000;

export type TaskEnd =
  | { readonly status: "completed"; readonly result: Readonly<JsonObject> }
  | { readonly status: "failed"; readonly error: RpcError }
  | { readonly status: "cancelled" };

/** What a task needs in order to run, in whichever process. */
export type TaskCall = Pick<Call, "name" | "arguments" | "meta" | "caller" | "clientCapabilities" | "key">;

export interface TaskRecord {
  readonly call: TaskCall;
  /** Whether it may be run again from the start if its process dies. */
  readonly isRepeatable: boolean;
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly message?: string;
  readonly questions: Readonly<Record<string, Question>>;
  /** Kept, so that a run after a crash does not ask again. */
  readonly answers: Readonly<JsonObject>;
  readonly end?: TaskEnd;
}

/** The task as `tasks/get` shows it. */
export function taskView(taskId: string, record: TaskRecord, now: number): JsonObject & { taskId: string } {
  const { createdAt, updatedAt, message, questions, end } = record;
  const isAsking = Object.keys(questions).length > 0;
  return {
    taskId,
    statusMessage: message,
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: new Date(updatedAt).toISOString(),
    ttlMs: (end ? updatedAt : now) - createdAt + RETAIN_MS,
    // A short task is seen to end soon after it does, and a long one is not polled for nothing.
    pollIntervalMs: Math.round(Math.min(2000, Math.max(50, (now - createdAt) / 5))),
    ...(end ?? (isAsking ? { status: "input_required", inputRequests: questions } : { status: "working" })),
  };
}
