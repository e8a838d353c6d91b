// The fields of each kind of record. A call's are written by hand: this runs for every call, and a template is several
// times quicker than building an object for JSON.stringify. The text is the same as that would give.
import { hash } from "node:crypto";
import type { Call } from "../core/call.js";
import { digest } from "../core/digest.js";
import { stringifyJson } from "../core/exact-json.js";
import type { JsonObject } from "../core/json.js";
import type { Attempt } from "../core/outcome.js";
import type { CallReport } from "../core/report.js";

/** For text that the caller made up. */
const MAX_TEXT_LENGTH = 512;
const NEEDS_ESCAPES = /[^ !#-[\]-~]/;

/** A record as it is read back. docs/audit.md describes each field. */
export interface AuditRecord {
  readonly audit_id: string;
  readonly kind: string;
  readonly end_time: string;
  readonly caller?: string;
  readonly session_id?: string | null;
  readonly trace_id?: string;
  readonly tool_name?: string;
  readonly status?: string;
  readonly duration_ms?: number;
  readonly [field: string]: unknown;
}

export function callFields(report: CallReport): string {
  const { call, outcome, output, startedAt, durationMs } = report;
  return (
    `"kind":"call",${subjectFields(call, report.name)},"output_hash":${output === undefined ? null : `"${hash("sha256", output)}"`},` +
    `"providers":${providersOf(outcome.attempts)},"start_time":"${timeText(startedAt)}","end_time":"${timeText(report.endedAt)}",` +
    `"duration_ms":${Math.round(durationMs * 1000) / 1000},"size_bytes":${report.sizeBytes},"status":"${report.status}"`
  );
}

/** A write is about to leave. Its `call` record follows, with the same span, unless the process dies first. */
export function dispatchFields(call: Call, name: string, now: number): string {
  return `"kind":"dispatch",${subjectFields(call, name)},"start_time":"${timeText(now)}","end_time":"${timeText(now)}","status":"started"`;
}

export function eventFields(kind: string, details: JsonObject, now: number): string {
  return stringifyJson({ kind, ...details, end_time: timeText(now) }).slice(1, -1);
}

function subjectFields({ caller, origin, trace, method, arguments: args }: Call, name: string): string {
  const client =
    origin?.address === undefined
      ? ""
      : `,"client_address":${quoted(origin.address)},"user_agent":${quoted(origin.agent)}`;
  return (
    `"caller":${quoted(caller.id)},"session_id":${quoted(origin?.session)},"trace_id":"${trace?.traceId}","span_id":"${trace?.spanId}",` +
    `"method":${quoted(method)},"tool_name":${quoted(name)}${client},"input_hash":"${digest(args)}"`
  );
}

/** The session as it stands in a record, which is what a search for it has to match. */
export function shortened(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? text.slice(0, MAX_TEXT_LENGTH) : text;
}

function quoted(text: string | undefined): string {
  if (text === undefined) return "null";
  return NEEDS_ESCAPES.test(text) ? JSON.stringify(shortened(text)) : `"${shortened(text)}"`;
}

function providersOf(attempts: readonly Attempt[]): string {
  const [first] = attempts;
  if (first === undefined) return "[]";
  if (attempts.length === 1 && first.cause === undefined) return `[${quoted(first.provider)}]`;
  const details = attempts.map(({ provider, delivery, cause }) => ({
    provider,
    delivery,
    cause: delivery === "answered" ? undefined : cause,
  }));
  return `${JSON.stringify(attempts.map(({ provider }) => provider))},"attempts":${JSON.stringify(details)}`;
}

let second = 0;
let secondText = "";

function timeText(time: number): string {
  const milliseconds = time % 1000;
  if (time - milliseconds !== second) {
    second = time - milliseconds;
    secondText = new Date(second).toISOString().slice(0, -4);
  }
  return `${secondText}${milliseconds < 10 ? "00" : milliseconds < 100 ? "0" : ""}${milliseconds}Z`;
}
