// What travels back to a client besides the Outcome.
import { asObject, type JsonObject } from "./json.js";

export interface Notification {
  readonly method: string;
  readonly params?: Readonly<JsonObject>;
}

export type Notify = (notification: Notification) => void;

/** A server's request to a client: `elicitation/create`, `sampling/createMessage` or `roots/list`. */
export interface Question {
  readonly method: string;
  readonly params?: Readonly<JsonObject>;
}

export interface RpcError {
  readonly code: number;
  readonly message: string;
  readonly data?: unknown;
}

export type Answer = { readonly result: JsonObject; readonly error?: undefined } | { readonly error: RpcError };

/** Never rejects. `key` names the question among those of one call. */
export type Ask = (question: Question, key: string) => Promise<Answer>;

export const TASKS_EXTENSION = "io.modelcontextprotocol/tasks";

/** The client capability behind each kind of question. */
export const QUESTION_KINDS = {
  "elicitation/create": "elicitation",
  "sampling/createMessage": "sampling",
  "roots/list": "roots",
} as const;

export type QuestionKind = (typeof QUESTION_KINDS)[keyof typeof QUESTION_KINDS];

export function kindOf({ method }: Question): QuestionKind | undefined {
  return Object.hasOwn(QUESTION_KINDS, method) ? QUESTION_KINDS[method as keyof typeof QUESTION_KINDS] : undefined;
}

export function canAnswer(clientCapabilities: Readonly<JsonObject>, question: Question): boolean {
  const kind = kindOf(question);
  if (kind === undefined || !clientCapabilities[kind]) return false;
  if (kind !== "elicitation") return true;
  // A client that names neither mode takes forms.
  const { form, url } = asObject(clientCapabilities.elicitation);
  return Boolean(question.params?.mode === "url" ? url : form || !url);
}

export function cannotAnswer(question: Question): { error: RpcError } {
  return { error: { code: -32601, message: `The client cannot answer ${question.method}` } };
}

export function knowsTasks(clientCapabilities: Readonly<JsonObject>): boolean {
  return Boolean(asObject(clientCapabilities.extensions)[TASKS_EXTENSION]);
}

export const LOG_LEVELS = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

/** -1 for anything that is not a level. */
export function severityOf(level: unknown): number {
  return LOG_LEVELS.indexOf(level as LogLevel);
}

/** Whether a client that asked for `wanted` and above gets a log message of this level. */
export function wantsLog(wanted: string | undefined, level: unknown): boolean {
  return wanted !== undefined && severityOf(level) >= severityOf(wanted);
}
