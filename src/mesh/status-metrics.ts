import type { Metric } from "../telemetry/metrics.js";
import type { ReplicaStatus, ServerStatus } from "./status.js";

type Reading = (replica: ReplicaStatus) => number | boolean;

export function statusMetrics(servers: readonly ServerStatus[]): Metric[] {
  const valuesOf = (read: Reading) =>
    servers.flatMap(({ name: server, replicas }) =>
      replicas.map((replica) => ({ labels: { server, provider: replica.id }, value: Number(read(replica)) })),
    );
  const metric = (name: string, type: Metric["type"], help: string, read: Reading): Metric => ({
    name,
    type,
    help,
    values: valuesOf(read),
  });
  const isUp = ({ state, isSuspect }: ReplicaStatus) => (state === "up" || state === "idle") && !isSuspect;
  // An entry that cannot be used has no replica, and must still set off an alert.
  const unusable = servers
    .filter(({ replicas }) => replicas.length === 0)
    .map(({ name }) => ({ labels: { server: name, provider: name }, value: 0 }));
  return [
    activeCalls(valuesOf(({ running }) => running)),
    metric("capmesh_queue_depth", "gauge", "Calls that wait for their turn.", ({ waiting }) => waiting),
    {
      name: "capmesh_provider_up",
      type: "gauge",
      help: "1 if the provider is in good health.",
      values: [...valuesOf(isUp), ...unusable],
    },
    metric(
      "capmesh_breaker_open",
      "gauge",
      "1 if the provider's breaker is open.",
      ({ breaker }) => breaker === "open",
    ),
    metric(
      "capmesh_output_breaches_total",
      "counter",
      "Results that broke their output schema.",
      ({ outputBreaches }) => outputBreaches,
    ),
  ];
}

export function activeCalls(values: Metric["values"]): Metric {
  return { name: "mcp_active_connections", type: "gauge", help: "Calls that are running.", values };
}
