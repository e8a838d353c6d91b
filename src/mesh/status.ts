import type { Entry } from "../catalog/directory.js";
import type { SetAside } from "../catalog/listing.js";
import type { Member } from "../catalog/member.js";
import { LOCAL } from "../core/caller.js";
import type { Step } from "../core/outcome.js";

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
}

const BEST_FIRST: readonly State[] = ["up", "idle", "starting", "down"];

export function statusOf({ server, members }: Entry, breachesOf: (replicaId: string) => number): ServerStatus {
  const replicas = members.map((member) => replicaStatusOf(member, breachesOf));
  const [best] = replicas.toSorted((a, b) => BEST_FIRST.indexOf(a.state) - BEST_FIRST.indexOf(b.state));
  const { state, cause, step, detail }: Condition = best ?? {
    state: "down",
    cause: server.problem,
    step: "config",
    detail: undefined,
  };
  return { name: server.name, namespace: server.namespace, state, cause, step, detail, replicas };
}

function replicaStatusOf(member: Member, breachesOf: (replicaId: string) => number): ReplicaStatus {
  const { connection, discovery } = member;
  const { cause, listing } = discovery;
  return {
    id: connection.id,
    state: stateOf(member),
    cause: cause?.message,
    step: cause && (cause.step ?? "handshake"),
    detail: cause?.detail,
    protocol: connection.protocol,
    tools: listing?.tools.length ?? 0,
    setAside: listing?.setAside ?? [],
    noise: connection.noise,
    stderr: connection.stderr,
    outputBreaches: breachesOf(connection.id),
  };
}

function stateOf({ server, connection, discovery }: Member): State {
  if (discovery.cause) return "down";
  if (!discovery.listing) return "starting";
  return server.lazy && !connection.isOpen(LOCAL) ? "idle" : "up";
}
