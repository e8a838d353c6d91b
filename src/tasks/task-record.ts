import type { Call } from "../core/call.js";
import type { JsonObject } from "../core/json.js";
import type { Question, RpcError } from "../core/messages.js";
import { type FaultCode, fault } from "../core/outcome.js";
import { faultError } from "../wire/mcp/encode-reply.js";

/** How long a finished task can still be fetched, and how long a task waits for an answer. */
export const RETAIN_MS = 24 * 60 * 60_000;

export type TaskEnd =
  | { readonly status: "completed"; readonly result: Readonly<JsonObject> }
  | { readonly status: "failed"; readonly error: RpcError }
  | { readonly status: "cancelled" };

export const INTERRUPTED = failedWith(
  "outcome_unknown",
  "The server stopped during this task, which may or may not have had its effect. Check first.",
);
export const GIVEN_UP = failedWith("upstream_error", "The server stopped each time that it ran this task.");
export const UNANSWERED = failedWith("timeout", "The task's question was not answered in time.");

function failedWith(code: FaultCode, message: string): TaskEnd {
  return { status: "failed", error: faultError(fault(code, message, { delivery: "unknown" })) };
}

/** What a task needs in order to run, in whichever process. */
export type TaskCall = Pick<Call, "name" | "arguments" | "meta" | "caller" | "clientCapabilities" | "key">;

export interface TaskRecord {
  readonly call: TaskCall;
  /** Whether it may be run again from the start if its process dies. */
  readonly isRepeatable: boolean;
  /** How often it was taken up since a process last left it in good order. */
  readonly restarts: number;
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
    statusMessage: end ? (end.status === "failed" ? end.error.message : undefined) : message,
    createdAt: new Date(createdAt).toISOString(),
    lastUpdatedAt: new Date(updatedAt).toISOString(),
    ttlMs: (end || isAsking ? updatedAt : now) - createdAt + RETAIN_MS,
    // A short task is seen to end soon after it does, and a long one is not polled for nothing.
    pollIntervalMs: Math.round(Math.min(2000, Math.max(50, (now - createdAt) / 5))),
    ...(end ?? (isAsking ? { status: "input_required", inputRequests: questions } : { status: "working" })),
  };
}

/** A question that was answered while no process ran the task is not opened again. */
export function withQuestion({ questions, answers }: TaskRecord, key: string, question: Question): Partial<TaskRecord> {
  return Object.hasOwn(answers, key) ? {} : { questions: { ...questions, [key]: question } };
}

/** An answer to a question that is not open is ignored. */
export function withAnswers({ questions, answers }: TaskRecord, given: Readonly<JsonObject>): Partial<TaskRecord> {
  const accepted = Object.entries(given).filter(([key]) => Object.hasOwn(questions, key));
  return {
    answers: { ...answers, ...Object.fromEntries(accepted) },
    questions: Object.fromEntries(Object.entries(questions).filter(([key]) => !Object.hasOwn(given, key))),
  };
}
