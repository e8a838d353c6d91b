import type { Call } from "./call.js";
import { fault, type Outcome } from "./outcome.js";

/** A call that has ended, as the audit, the metrics and the trace are told of it. */
export interface CallReport {
  readonly call: Call;
  readonly outcome: Outcome;
  /** The capability's real name, or else whatever the caller asked for. */
  readonly name: string;
  /** The name if the catalog knows it as a tool. Unlike `name`, it is never a value that the caller made up. */
  readonly tool: string | undefined;
  /** The same for a prompt. */
  readonly prompt?: string | undefined;
  readonly server: string | undefined;
  /** `ok`, `tool_error`, `input_required`, `task`, or a fault's code. */
  readonly status: string;
  /** The canonical JSON of the result, and its size. */
  readonly output: string | undefined;
  readonly sizeBytes: number;
  readonly startedAt: number;
  readonly endedAt: number;
  readonly durationMs: number;
}

export function statusOf(outcome: Outcome): string {
  if (outcome.kind === "result") return outcome.result.isError === true ? "tool_error" : "ok";
  if (outcome.kind === "fault") return outcome.code;
  return outcome.kind === "input" ? "input_required" : "task";
}

/** What is reported of a call that ended with an exception. */
export const CRASHED = fault("unavailable", "An exception ended the call.", { delivery: "unknown" });
