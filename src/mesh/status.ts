import type { Entry } from "../catalog/directory.js";
import type { SetAside } from "../catalog/listing.js";
import type { Member } from "../catalog/member.js";
import { LOCAL } from "../core/caller.js";
import type { LeftOut } from "../core/catalog.js";
import type { Step } from "../core/outcome.js";
import type { Breaker } from "../routing/health.js";
import type { StationOf } from "../routing/station.js";

/** `idle` is a lazy server that is not running. */
export type State = "up" | "idle" | "starting" | "down";

interface Condition {
  readonly state: State;
  /** Why it is down, and the mend. */
  readonly cause: string | undefined;
  readonly step: Step | undefined;
  /** More for the operator, such as the PATH or the tail of stderr. */
  readonly detail: string | undefined;
}

/** A server is in the best state that any of its replicas is in. */
export interface ServerStatus extends Condition {
  readonly name: string;
  readonly namespace: string;
  readonly replicas: readonly ReplicaStatus[];
}

export interface ReplicaStatus extends Condition {
  readonly id: string;
  /** The transport and the revision of MCP, such as `stdio 2025-11-25`. */
  readonly protocol: string | undefined;
  readonly tools: number;
  /** Tools that it lists and capmesh cannot serve. */
  readonly setAside: readonly SetAside[];
  /** Lines on its stdout that were not MCP. */
  readonly noise: number;
  /** The end of what it wrote to stderr. */
  readonly stderr: string;
  /** Results that broke their tool's output schema. */
  readonly outputBreaches: number;
  /** Capabilities that it offers and does not serve, for differing from the lock or from the rest of their pool. */
  readonly leftOut: readonly LeftOut[];
  readonly breaker: Breaker;
  /** It has failed a probe and not answered since, so calls go elsewhere if they can. It may only be busy. */
  readonly isSuspect: boolean;
  /** Calls that run there, and calls that wait for their turn. */
  readonly running: number;
  readonly waiting: number;
  /** A moving average, in which a fault counts as a slow call. */
  readonly latencyMs: number;
}

/** What calls have shown, beside what discovery has. */
export interface Observed {
  readonly stationOf: StationOf;
  readonly leftOut: readonly LeftOut[];
  breachesOf(replicaId: string): number;
}

const BEST_FIRST: readonly State[] = ["up", "idle", "starting", "down"];

export function statusOf({ server, members }: Entry, observed: Observed): ServerStatus {
  const replicas = members.map((member) => replicaStatusOf(member, observed));
  const [best] = replicas.toSorted((a, b) => BEST_FIRST.indexOf(a.state) - BEST_FIRST.indexOf(b.state));
  const { state, cause, step, detail }: Condition = best ?? {
    state: "down",
    cause: server.problem,
    step: "config",
    detail: undefined,
  };
  return { name: server.name, namespace: server.namespace, state, cause, step, detail, replicas };
}

function replicaStatusOf(member: Member, observed: Observed): ReplicaStatus {
  const { connection, discovery } = member;
  const { listing } = discovery;
  const { health, limiter } = observed.stationOf(connection);
  const cause = discovery.cause ?? (health.breaker === "open" ? health.lastFault : undefined);
  return {
    id: connection.id,
    state: cause ? "down" : stateOf(member),
    cause: cause?.message,
    step: cause && (cause.step ?? "handshake"),
    detail: cause?.detail,
    protocol: connection.protocol,
    tools: listing?.tools.length ?? 0,
    setAside: listing?.setAside ?? [],
    noise: connection.noise,
    stderr: connection.stderr,
    outputBreaches: observed.breachesOf(connection.id),
    leftOut: observed.leftOut.filter(({ provider }) => provider === connection.id),
    breaker: health.breaker,
    isSuspect: health.isSuspect,
    running: limiter.running,
    waiting: limiter.waiting,
    latencyMs: health.latencyMs,
  };
}

function stateOf({ server, connection, discovery }: Member): State {
  if (!discovery.listing) return "starting";
  return server.lazy && !connection.isOpen(LOCAL) ? "idle" : "up";
}
