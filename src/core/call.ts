import { type Caller, LOCAL } from "./caller.js";
import { Cancellation } from "./cancellation.js";
import type { Provider, Target } from "./capability.js";
import type { Claim } from "./claim.js";
import { EMPTY, type JsonObject } from "./json.js";
import type { Ask, Notify } from "./messages.js";
import type { TraceContext } from "./trace.js";

/** One request on its way through the pipeline. A layer that changes it passes on a copy. */
export interface Call {
  /** `tools/call`, `resources/read`, `prompts/get`, and so on. */
  readonly method: string;
  /** What the method acts on: a tool's or prompt's name, a resource's URI, or a task's id. */
  readonly name: string;
  readonly arguments: Readonly<JsonObject>;
  /** Every other parameter, known to capmesh or not. */
  readonly params: Readonly<JsonObject>;
  /** `_meta`, less the keys that speak only of the last hop. */
  readonly meta: Readonly<JsonObject>;
  /** `Mcp-Param-*` headers that came with the request, by their lower-case names. */
  readonly paramHeaders: Readonly<Record<string, string>> | undefined;
  readonly caller: Caller;
  readonly origin: Origin | undefined;
  /** This hop's place in the call's trace, once it has one. */
  readonly trace: TraceContext | undefined;
  /** What the client can do, in MCP's terms: `elicitation`, `sampling`, `roots`, `extensions`. */
  readonly clientCapabilities: Readonly<JsonObject>;
  /** The least severe log message that the client wants, if it wants any. */
  readonly logLevel: string | undefined;
  /** The idempotency key. */
  readonly key: string | undefined;
  /** The id of the ledger that the sender takes the receiver to keep. A receiver with another refuses the write. */
  readonly ledger: string | undefined;
  /** Overrides the server's `timeout`. */
  readonly timeoutMs: number | undefined;
  /** A Handler settles promptly once this is cancelled. */
  readonly cancellation: Cancellation;
  /** Takes progress and log messages back to the client. */
  readonly notify: Notify;
  /** Puts a question to the client during the call. Absent where the client takes questions only as Outcomes. */
  readonly ask: Ask | undefined;
  /** Whether the client wants only the end of the call, as a legacy client and the library do. It then has `ask`. */
  readonly isFollowed: boolean;
  /** For `resources/subscribe`: updates go to `notify` until this is cancelled. */
  readonly lifetime: Cancellation | undefined;
  /** What `name` stands for, once resolved. */
  readonly target: Target | undefined;
  /** When, on the clock's `elapsed`, the call's time is up. Set with `target`. */
  readonly deadlineAt: number;
  /** For a write, once the ledger has it. */
  readonly claim: Claim | undefined;
  /** For a fallback: the capabilities that it stands in for. */
  readonly standsInFor: readonly string[] | undefined;
  /** The replica that holds this call's earlier round or its task. No other can go on with it. */
  readonly pin: string | undefined;
  /** Who is to serve this attempt, once routed. */
  readonly provider: Provider | undefined;
}

/** Where a call came from. It goes on record, and decides nothing. */
export interface Origin {
  /** Absent in the library. */
  readonly transport?: "tcp" | "pipe";
  /** A label: a legacy session's id, or what the application calls its conversation. */
  readonly session?: string | undefined;
  readonly address?: string | undefined;
  readonly agent?: string | undefined;
}

const ignore: Notify = () => {};

/** Every Call has every field, in one order: V8 then keeps a single shape for them all. */
export function createCall(fields: Partial<Call> & Pick<Call, "method">): Call {
  return {
    method: fields.method,
    name: fields.name ?? "",
    arguments: fields.arguments ?? EMPTY,
    params: fields.params ?? EMPTY,
    meta: fields.meta ?? EMPTY,
    paramHeaders: fields.paramHeaders,
    caller: fields.caller ?? LOCAL,
    origin: fields.origin,
    trace: fields.trace,
    clientCapabilities: fields.clientCapabilities ?? EMPTY,
    logLevel: fields.logLevel,
    key: fields.key,
    ledger: fields.ledger,
    timeoutMs: fields.timeoutMs,
    cancellation: fields.cancellation ?? new Cancellation(),
    notify: fields.notify ?? ignore,
    ask: fields.ask,
    isFollowed: fields.isFollowed ?? fields.ask !== undefined,
    lifetime: fields.lifetime,
    target: fields.target,
    deadlineAt: fields.deadlineAt ?? Number.POSITIVE_INFINITY,
    claim: fields.claim,
    standsInFor: fields.standsInFor,
    pin: fields.pin,
    provider: fields.provider,
  };
}

/** Whether the call may have an effect that must not happen twice. */
export function isWrite(call: Call): boolean {
  return call.target?.effect === "write" && call.method === "tools/call";
}

/** Whether the call answers the question of an earlier round, rather than begin something. */
export function isLaterRound({ pin, params }: Call): boolean {
  return pin !== undefined || params.requestState !== undefined;
}

export function asFirstRound(call: Call): Call {
  const { requestState: _state, inputResponses: _answers, ...params } = call.params;
  return { ...call, params, pin: undefined };
}

export function isTaskMethod(method: string): boolean {
  return method === "tasks/get" || method === "tasks/update" || method === "tasks/cancel";
}

/**
 * The name under which a provider knows what the call acts on. Inside the pipeline, a call about a task bears the name
 * of the task's capability, so that the same rules apply, and the provider's id for the task in `params.taskId`.
 */
export function nameAt(provider: Provider, call: Call): string {
  return isTaskMethod(call.method) ? String(call.params.taskId) : provider.name;
}
