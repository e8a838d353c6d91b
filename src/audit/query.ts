import { type AuditStore, endTimeOf } from "../core/audit-store.js";
import { parseJson } from "../core/exact-json.js";
import { nameMatcher } from "../core/globs.js";
import { type AuditRecord, shortened } from "./records.js";

export interface AuditFilter {
  readonly session?: string;
  readonly trace?: string;
  readonly caller?: string;
  /** A capability's name, also as a model reads it (`file_read` for `file.read`), or a glob. */
  readonly tool?: string;
  readonly status?: string;
  readonly kind?: string;
  readonly since?: Date;
  readonly until?: Date;
  /** Default: 100. */
  readonly limit?: number;
}

/** The newest records that pass the filter, oldest first. */
export async function queryAudit(store: AuditStore, filter: AuditFilter): Promise<AuditRecord[]> {
  const { tool, status, kind, limit = 100 } = filter;
  const trace = filter.trace?.toLowerCase();
  const caller = filter.caller && shortened(filter.caller);
  const session = filter.session && shortened(filter.session);
  const [since, until] = [filter.since?.toISOString() ?? "", filter.until?.toISOString() ?? "~"];
  const exact = Object.entries({ session_id: session, trace_id: trace, caller, status, kind }).filter(
    ([, value]) => value !== undefined,
  );
  // Looking for text is far cheaper than parsing, and rules out most lines.
  const texts = exact.map(([field, value]) => `"${field}":${JSON.stringify(value)}`);
  const mayPass = (line: string) => {
    if (!texts.every((text) => line.includes(text))) return false;
    const time = endTimeOf(line);
    return time >= since && time <= until;
  };
  const isTool = tool === undefined ? undefined : nameMatcher([tool]);
  const passes = ({ tool_name: name, ...record }: AuditRecord) =>
    exact.every(([field, value]) => record[field] === value) &&
    (!isTool || (typeof name === "string" && (isTool(name) || isTool(name.replace(/[^\w-]/g, "_")))));

  let found: AuditRecord[] = [];
  const notBefore = () => Date.parse((found.length >= limit ? found[0]?.end_time : since) || "1970");
  for await (const lines of store.search({ trace, session }, notBefore)) {
    const records = lines.filter(mayPass).flatMap(recordOf).filter(passes);
    if (records.length > 0) found = [...records, ...found].sort(byTime).slice(-limit);
  }
  return found;
}

/** A damaged line is `verify`'s to report. */
function recordOf(line: string): AuditRecord[] {
  try {
    const record = parseJson(line) as AuditRecord;
    return typeof record.end_time === "string" ? [record] : [];
  } catch {
    return [];
  }
}

function byTime(a: AuditRecord, b: AuditRecord): number {
  if (a.end_time !== b.end_time) return a.end_time < b.end_time ? -1 : 1;
  return a.writer === b.writer ? Number(a.seq) - Number(b.seq) : 0;
}
