import type { CallReport } from "../core/report.js";

/** In seconds. 0.8 is there so that an alert on it is exact. */
const BUCKETS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.8, 1, 2.5, 5, 10, 30, 120];

type Labels = Readonly<Record<string, string>>;

export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly type: "counter" | "gauge" | "histogram";
  readonly values: readonly { readonly labels: Labels; readonly value: number; readonly metricName?: string }[];
}

interface Series {
  readonly labels: {
    readonly server: string;
    readonly method: string;
    readonly tool_name: string;
    readonly status: string;
  };
  /** For each bucket, and then for all that is slower. Not yet added up. */
  readonly counts: number[];
  seconds: number;
  retries: number;
}

/**
 * Counts calls in plain arrays, and becomes Prometheus metrics only when it is scraped: a client library hashes the
 * labels at every call, which would cost more than all the other layers together.
 */
export class CallMetrics {
  readonly #byTool = new Map<string, Series[]>();

  count({ call: { method }, outcome, tool = "", server = "", status, durationMs }: CallReport): void {
    const known = this.#byTool.get(tool) ?? [];
    let series = known.find(
      ({ labels }) => labels.status === status && labels.server === server && labels.method === method,
    );
    if (!series) {
      series = {
        labels: { server, method, tool_name: tool, status },
        counts: new Array(BUCKETS.length + 1).fill(0),
        seconds: 0,
        retries: 0,
      };
      this.#byTool.set(tool, [...known, series]);
    }
    const seconds = durationMs / 1000;
    let bucket = 0;
    while (seconds > (BUCKETS[bucket] ?? Number.POSITIVE_INFINITY)) bucket++;
    series.counts[bucket] = (series.counts[bucket] as number) + 1;
    series.seconds += seconds;
    if (outcome.attempts.length > 1) series.retries += outcome.attempts.length - 1;
  }

  metrics(): Metric[] {
    const all = [...this.#byTool.values()].flat();
    return [
      {
        name: "mcp_calls_total",
        help: "Calls that have ended.",
        type: "counter",
        values: all.map(({ labels, counts }) => ({ labels, value: sum(counts) })),
      },
      { name: DURATION, help: "How long calls took.", type: "histogram", values: all.flatMap(histogramOf) },
      {
        name: "capmesh_retries_total",
        help: "Attempts after a call's first.",
        type: "counter",
        values: all.map(({ labels, retries }) => ({ labels, value: retries })),
      },
    ];
  }
}

const DURATION = "mcp_call_duration_seconds";

function histogramOf({ labels, counts, seconds }: Series): Metric["values"] {
  const buckets = [...BUCKETS, "+Inf"].map((le, index) => ({
    metricName: `${DURATION}_bucket`,
    labels: { ...labels, le: `${le}` },
    value: sum(counts.slice(0, index + 1)),
  }));
  return [
    ...buckets,
    { metricName: `${DURATION}_sum`, labels, value: seconds },
    { metricName: `${DURATION}_count`, labels, value: sum(counts) },
  ];
}

function sum(counts: readonly number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

export function single(name: string, type: Metric["type"], help: string, value: number | undefined): Metric {
  return { name, type, help, values: value === undefined ? [] : [{ labels: {}, value }] };
}

export function processMetrics(): Metric[] {
  const { user, system } = process.cpuUsage();
  return [
    single("process_cpu_seconds_total", "counter", "CPU time that the process has used.", (user + system) / 1e6),
    single("process_resident_memory_bytes", "gauge", "Memory that the process holds.", process.memoryUsage.rss()),
  ];
}

/** In Prometheus's text format. */
export async function metricsText(metrics: readonly Metric[]): Promise<string> {
  const { AggregatorRegistry } = await import("prom-client");
  return AggregatorRegistry.aggregate([metrics.map((metric) => ({ ...metric, aggregator: "sum" }))]).metrics();
}
