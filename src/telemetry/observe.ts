import type { Call } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import type { Provider, Target } from "../core/capability.js";
import type { Catalog } from "../core/catalog.js";
import type { Clock } from "../core/clock.js";
import { canonicalJson } from "../core/digest.js";
import type { Layer } from "../core/handler.js";
import type { Outcome } from "../core/outcome.js";
import { type CallReport, CRASHED, statusOf } from "../core/report.js";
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

/** The outermost layer: gives each call its place in a trace, and reports its end, however it ends. */
export function observe({ clock, metrics, spans, auditor, wholeCatalog }: Observers): Layer {
  return (inner) => (given) => {
    const startedAt = clock.now();
    const start = clock.elapsed();
    const parent = parseTraceparent(given.meta.traceparent);
    const span = spans?.startCall(given, parent);
    const call = { ...given, trace: span?.context ?? childOf(parent) };

    const reportOf = (outcome: Outcome): CallReport => {
      const catalog = wholeCatalog(call.caller);
      const target = targetOf(call, catalog);
      const tool = target?.kind === "tool" ? target.name : undefined;
      const output = outcome.kind === "result" ? canonicalJson(outcome.result) : undefined;
      return {
        call,
        outcome,
        name: tool ?? call.name,
        tool,
        prompt: target?.kind === "prompt" ? target.name : undefined,
        server: serverOf(target, outcome, catalog),
        status: statusOf(outcome),
        output,
        sizeBytes: output === undefined ? 0 : Buffer.byteLength(output),
        startedAt,
        endedAt: clock.now(),
        durationMs: clock.elapsed() - start,
      };
    };
    const publish = (report: CallReport) => {
      metrics.count(report);
      span?.end(report);
      return report.outcome;
    };
    const end = (outcome: Outcome) => {
      const report = reportOf(outcome);
      if (!auditor) return publish(report);
      // A result that is withheld for want of a record is no success.
      return auditor.record(report).then((told) => publish(told === outcome ? report : reportOf(told)));
    };
    return (span ? span.run(inner, call) : inner(call)).then(end, async (error) => {
      await end(CRASHED);
      throw error;
    });
  };
}

function targetOf({ method, name }: Call, catalog: Catalog): Target | undefined {
  if (method === "tools/call") return catalog.tool(name);
  if (method !== "prompts/get" && !method.startsWith("resources/")) return undefined;
  const found = catalog.resolve(method === "prompts/get" ? "prompt" : "resource", name);
  return found.kind === "fault" ? undefined : found;
}

/** The server that had the last word, or else the one that would have been asked first. */
function serverOf(target: Target | undefined, { attempts }: Outcome, catalog: Catalog): string | undefined {
  const last = attempts.at(-1)?.provider;
  if (last === undefined) return target?.providers[0]?.replica.server.name;
  const wasLast = ({ replica }: Provider) => replica.id === last;
  // A fallback, or a call about a task, ends at a provider of another name than was asked for.
  const provider =
    target?.providers.find(wasLast) ??
    catalog.capabilities.find(({ providers }) => providers.some(wasLast))?.providers.find(wasLast);
  return provider?.replica.server.name;
}
