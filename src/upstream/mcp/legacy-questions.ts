import type { Call } from "../../core/call.js";
import { asString, type JsonObject } from "../../core/json.js";
import { type Answer, canAnswer, cannotAnswer, type Question, type QuestionKind } from "../../core/messages.js";
import type { ServerSettings } from "../../core/settings.js";
import type { Request } from "../../wire/json-rpc.js";
import { RELATED_TASK_KEY } from "../../wire/mcp/protocol.js";
import type { Peer } from "./peer.js";
import { QuestionTasks } from "./question-tasks.js";
import type { SessionContext } from "./session.js";

/**
 * What a server is told at the handshake that it may ask. One session serves clients that differ, so this is all that
 * any of them might answer; a question that the client of the moment cannot answer gets an error.
 */
export function declaredCapabilities(server: ServerSettings, answerable: readonly QuestionKind[]): JsonObject {
  const kinds = answerable.filter((kind) => server.questions?.includes(kind) ?? true);
  const elicits = kinds.includes("elicitation") || undefined;
  const samples = kinds.includes("sampling") || undefined;
  return {
    elicitation: elicits && { form: {}, url: {} },
    sampling: samples && {},
    roots: kinds.includes("roots") || server.roots ? { listChanged: true } : undefined,
    tasks: (elicits || samples) && {
      requests: { elicitation: elicits && { create: {} }, sampling: samples && { createMessage: {} } },
    },
  };
}

/** Takes each question of a legacy server to the call that raised it. */
export class LegacyQuestions {
  readonly #peer: Peer;
  readonly #context: SessionContext;
  readonly #tasks: QuestionTasks;
  readonly #waiting = new Set<Call>();
  /** The tools that have asked when no other tool was running. */
  readonly #askers = new Set<string>();
  #asked = 0;
  #tookClientRoots = false;
  #changedRoots: JsonObject | undefined;

  constructor(peer: Peer, context: SessionContext) {
    this.#peer = peer;
    this.#context = context;
    this.#tasks = new QuestionTasks(context.clock);
  }

  async answer({ method, params }: Request, origin: Call | undefined): Promise<Answer> {
    if (method.startsWith("tasks/")) return this.#tasks.answer(method, asString(params.taskId) ?? "");
    const { roots } = this.#context.server;
    if (method === "roots/list" && roots) return { result: { roots: roots.map((uri) => ({ uri })) } };
    if (method === "roots/list" && this.#changedRoots) {
      const result = this.#changedRoots;
      this.#changedRoots = undefined;
      return { result };
    }
    const question = { method, params: withoutTaskFields(params) };
    const call = origin?.target ? origin : this.#likeliestOrigin(question);
    const isAllowed = this.#context.server.questions?.some((kind) => method.startsWith(kind)) ?? true;
    if (!call?.ask || !isAllowed || !canAnswer(call.clientCapabilities, question)) return cannotAnswer(question);

    this.#tookClientRoots ||= method === "roots/list";
    this.#waiting.add(call);
    const answer = call.ask(question, `q${++this.#asked}`).finally(() => this.#waiting.delete(call));
    return params.task === undefined ? answer : this.#tasks.start(answer);
  }

  /** Only a server that asked a client for its roots during a call is told when they change. */
  changeRoots(roots: JsonObject): void {
    if (!this.#tookClientRoots || this.#context.isMixed()) return;
    this.#changedRoots = roots;
    void this.#peer.notify({ method: "notifications/roots/list_changed" });
  }

  /**
   * On stdio a question bears no sign of its call. Between callers nothing is guessed. Among one caller's calls, a tool
   * that is known to ask is the likeliest, then the one that was called last; its calls ask in the order that they began.
   */
  #likeliestOrigin(question: Question): Call | undefined {
    if (this.#context.isMixed()) return undefined;
    const running = this.#peer.running();
    const [first] = running;
    if (first?.method === "tools/call" && running.every(({ name }) => name === first.name))
      this.#askers.add(first.name);
    const able = running.filter((call) => call.ask && canAnswer(call.clientCapabilities, question));
    const free = preferring(able, (call) => !this.#waiting.has(call));
    const candidates = preferring(free, ({ name }) => this.#askers.has(name));
    return candidates.find(({ name }) => name === candidates.at(-1)?.name);
  }
}

function preferring(calls: Call[], isPreferred: (call: Call) => boolean): Call[] {
  return calls.some(isPreferred) ? calls.filter(isPreferred) : calls;
}

/** The client sees neither the server's task nor ours. */
function withoutTaskFields({ task: _, _meta, ...params }: Readonly<JsonObject>): JsonObject {
  const { [RELATED_TASK_KEY]: _related, progressToken: _token, ...meta } = (_meta ?? {}) as JsonObject;
  return Object.keys(meta).length > 0 ? { ...params, _meta: meta } : params;
}
