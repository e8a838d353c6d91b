import { pipeline } from "node:stream/promises";
import { checkpointOf, signingKey } from "../audit/checkpoints.js";
import { type FilterOptions, filterOf } from "../audit/filter-options.js";
import { queryAudit } from "../audit/query.js";
import type { AuditRecord } from "../audit/records.js";
import { verifyStore, wordsFor } from "./audit-verify.js";
import { complain, print, printJson, table } from "./output.js";
import { type StateOptions, withState } from "./state.js";

export function list(options: StateOptions & FilterOptions): Promise<number> {
  const filter = filterOf(options, Date.now());
  return withState(options, async ({ store }) => {
    const records = await queryAudit(store.audit, filter);
    if (options.json) printJson(records);
    else if (records.length === 0) complain("No record matches.");
    else print(table([["TIME", "CALLER", "WHAT", "STATUS", "MS", "TRACE"], ...records.map(rowOf)]));
    return 0;
  });
}

export function exportAll(options: StateOptions): Promise<number> {
  return withState(options, async ({ store }) => {
    const text = async function* () {
      for await (const lines of store.audit.lines()) if (lines.length > 0) yield `${lines.join("\n")}\n`;
    };
    await pipeline(text, process.stdout, { end: false }).catch((error) => {
      if (error.code !== "EPIPE") throw error;
    });
    return 0;
  });
}

/** Signs the end of each chain as it is now, but never of one that does not verify. */
export function checkpoint(options: StateOptions): Promise<number> {
  return withState(options, async ({ store, clock }, settings) => {
    const verdict = await verifyStore(store, []);
    if (verdict.problem) {
      complain(wordsFor(verdict.problem));
      return 1;
    }
    const key = await signingKey(store, settings.audit?.key);
    for (const head of verdict.heads) print(JSON.stringify(checkpointOf(head, clock.now(), key)));
    return 0;
  });
}

function rowOf(record: AuditRecord): string[] {
  const { end_time, kind, caller = "", tool_name, status = "", duration_ms, trace_id = "" } = record;
  const parts = ["added", "removed", "changed"].flatMap((field) =>
    [record[field] ?? []].flat().map((part) => `${part} ${field}`),
  );
  const what = kind === "call" ? tool_name : `${kind}: ${tool_name ?? record.reason ?? parts.join(", ")}`;
  return [end_time, caller, what ?? "", status, duration_ms?.toFixed(1) ?? "", trace_id].map((cell) =>
    cell.replace(/\s/g, " "),
  );
}
