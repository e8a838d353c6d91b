import type { Caller } from "../core/caller.js";
import type { Capability } from "../core/capability.js";
import type { Catalog } from "../core/catalog.js";
import type { Clock } from "../core/clock.js";
import { canonicalJson } from "../core/digest.js";
import type { Layer } from "../core/handler.js";
import { fault, type Outcome } from "../core/outcome.js";
import { type CallReport, statusOf } from "../core/report.js";
import { parseTraceparent } from "../core/trace.js";
import { childOf } from "./ids.js";
import type { CallMetrics } from "./metrics.js";
import type { Spans } from "./spans.js";

export interface Observers {
  readonly clock: Clock;
  readonly metrics: CallMetrics;
  readonly spans: Spans | undefined;
  /** `record` resolves, once the record is stored, with what the caller may be told. */
  readonly auditor: { record(report: CallReport): Promise<Outcome> } | undefined;
  /** With what the caller may not use, so that a denied call is recorded under the tool's real name. */
  wholeCatalog(caller: Caller): Catalog;
}

const CRASHED = fault("unavailable", "An exception ended the call.", { delivery: "unknown" });

/** The outermost layer: gives each call its place in a trace, and reports its end, however it ends. */
export function observe({ clock, metrics, spans, auditor, wholeCatalog }: Observers): Layer {
  return (inner) => (given) => {
    const startedAt = clock.now();
    const start = clock.elapsed();
    const parent = parseTraceparent(given.meta.traceparent);
    const span = spans?.startCall(given, parent);
    const call = { ...given, trace: span?.context ?? childOf(parent) };

    const report = (outcome: Outcome) => {
      const tool = call.method === "tools/call" ? wholeCatalog(call.caller).tool(call.name) : undefined;
      const output = outcome.kind === "result" ? canonicalJson(outcome.result) : undefined;
      const ended: CallReport = {
        call,
        outcome,
        name: tool?.name ?? call.name,
        tool: tool?.name,
        server: serverOf(tool, outcome),
        isWrite: call.method === "tools/call" && (tool?.effect ?? "write") === "write",
        status: statusOf(outcome),
        output,
        sizeBytes: output === undefined ? 0 : Buffer.byteLength(output),
        startedAt,
        durationMs: clock.elapsed() - start,
      };
      metrics.count(ended);
      span?.end(ended);
      return auditor ? auditor.record(ended) : outcome;
    };
    return inner(call).then(report, async (error) => {
      await report(CRASHED);
      throw error;
    });
  };
}

/** The server that had the last word, or else the one that would have been asked first. */
function serverOf(tool: Capability | undefined, { attempts }: Outcome): string | undefined {
  const providers = tool?.providers ?? [];
  const last = attempts.at(-1)?.provider;
  return ((providers.length > 1 && providers.find(({ replica }) => replica.id === last)) || providers[0])?.replica
    .server.name;
}
