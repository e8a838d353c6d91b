import { pipeline } from "node:stream/promises";
import { type FilterOptions, filterOf } from "../audit/filter-options.js";
import { queryAudit } from "../audit/query.js";
import type { AuditRecord } from "../audit/records.js";
import { stringifyJson } from "../core/exact-json.js";
import { excerpt } from "../core/wording.js";
import { complain, print, table } from "./output.js";
import { auditIn, type StateOptions } from "./state.js";

const CELL_LENGTH = 80;
/** What a terminal would act on, or not show, but for the line feed. */
const UNSEEN = /[^\P{Cc}\n]|[\p{Cf}\p{Zl}\p{Zp}]/gu;

export async function list(options: StateOptions & FilterOptions): Promise<number> {
  const filter = filterOf(options, Date.now());
  const records = await queryAudit(await auditIn(options), filter);
  if (options.json) print(escaped(stringifyJson(records, 2)));
  else if (records.length === 0) complain("No record matches.");
  else print(table([["TIME", "CALLER", "WHAT", "STATUS", "MS", "TRACE"], ...records.map(rowOf)]));
  return 0;
}

export async function exportAll(options: StateOptions): Promise<number> {
  const audit = await auditIn(options);
  const text = async function* () {
    for await (const lines of audit.lines()) {
      const joined = `${lines.join("\n")}\n`;
      if (lines.length > 0) yield process.stdout.isTTY ? escaped(joined) : joined;
    }
  };
  await pipeline(text, process.stdout, { end: false }).catch((error) => {
    if (error.code !== "EPIPE") throw error;
  });
  return 0;
}

export async function checkpoint(options: StateOptions): Promise<number> {
  return (await import("./audit-verify.js")).sign(options);
}

function rowOf(record: AuditRecord): string[] {
  const { end_time, kind, caller, tool_name, status, duration_ms, trace_id } = record;
  const what = kind === "call" ? tool_name : `${kind}: ${subjectOf(record)}`;
  const duration = duration_ms === undefined ? "" : Number(duration_ms).toFixed(1);
  return [end_time, caller, what, status, duration, trace_id].map((cell) =>
    excerpt(escaped(String(cell ?? "")).replaceAll("\n", "\\n"), CELL_LENGTH),
  );
}

function subjectOf(record: AuditRecord): unknown {
  const { kind, tool_name, by, reason } = record;
  if (kind === "gap") return `${record.refused_calls} refused`;
  if (kind === "retention") return `before ${record.before}`;
  if (kind !== "config") return by === undefined ? (tool_name ?? reason) : `${tool_name}, by ${by}`;
  return ["added", "removed", "changed"]
    .flatMap((field) => [record[field] ?? []].flat().map((part) => `${part} ${field}`))
    .join(", ");
}

/** Shown as JSON escapes rather than dropped, so that a made-up name cannot pass for a real one. */
function escaped(text: string): string {
  const escapeOf = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(UNSEEN, (character) => character.split("").map(escapeOf).join(""));
}
