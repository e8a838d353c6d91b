import { BusyMap } from "../core/busy-map.js";
import type { Call } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import type { Clock } from "../core/clock.js";
import { asObject, EMPTY, type JsonObject } from "../core/json.js";
import { MAX_SUBSCRIPTIONS } from "../core/limits.js";
import {
  type Answer,
  canAnswer,
  cannotAnswer,
  LOG_LEVELS,
  type Notify,
  severityOf,
  TASKS_EXTENSION,
  wantsLog,
} from "../core/messages.js";
import type { Service } from "../core/service.js";
import { excerpt } from "../core/wording.js";
import {
  type Id,
  INVALID_PARAMS,
  METHOD_NOT_FOUND,
  type Notice,
  notificationText,
  type Request,
  type Response,
  resultText,
} from "../wire/json-rpc.js";
import { encodeLegacyReply, legacyTool } from "../wire/mcp/encode-reply.js";
import { LATEST_LEGACY_VERSION, LEGACY_VERSIONS, LISTEN_FLAGS, MODERN_VERSION } from "../wire/mcp/protocol.js";
import { CALL_METHODS, callOf, capabilitiesOf } from "./calls.js";
import { ClientQuestions } from "./client-questions.js";
import { type Inbound, type Reply, replyOf } from "./inbound.js";
import { LIST_METHODS, listReplies } from "./list-replies.js";

const listText = listReplies((list, entries) => ({ [list]: list === "tools" ? entries.map(legacyTool) : entries }));

const DONE: Answer = { result: EMPTY };
/** Tasks are followed to their end for a legacy client, so servers may start them. */
const EXTENSIONS = { [TASKS_EXTENSION]: {} };

/** Carries what belongs to no request. */
export interface Stream {
  send(text: string): boolean;
  end(): void;
}

/** What a legacy client has told us, and what it waits for. */
export class ClientSession {
  readonly caller: Caller;
  readonly ended = new Cancellation();
  /** The requests that are being worked on, by the client's ids. */
  readonly running = new BusyMap<Id, Cancellation>();
  readonly #service: Service;
  readonly #questions: ClientQuestions;
  readonly #subscriptions = new Map<string, Cancellation>();
  /** The lists that changed while no stream was open. A client that never heard would keep the old ones. */
  readonly #missedChanges = new Set<string>();
  #stream: Stream | undefined;
  #clientCapabilities: Readonly<JsonObject> = { extensions: EXTENSIONS };
  #logLevel = "info";
  #isInitialized = false;

  constructor(service: Service, caller: Caller, clock: Clock) {
    this.#service = service;
    this.caller = caller;
    this.#questions = new ClientQuestions(clock);
  }

  get isIdle(): boolean {
    return this.#stream === undefined && this.running.size === 0;
  }

  /** Ends the stream that was open before. Returns the function to call when this one closes. */
  open(stream: Stream): () => void {
    this.#stream?.end();
    this.#stream = stream;
    for (const method of this.#missedChanges) stream.send(notificationText({ method }));
    this.#missedChanges.clear();
    return () => {
      if (this.#stream === stream) this.#stream = undefined;
    };
  }

  async respond(request: Request, inbound: Inbound): Promise<Reply> {
    const { id, method } = request;
    const list = LIST_METHODS.get(method);
    if (list) return { text: resultText(id, listText(await this.#service.catalog(inbound.caller), list)), status: 200 };
    this.running.set(id, inbound.cancellation);
    try {
      if (!CALL_METHODS.has(method)) return replyOf(id, await this.#answer(request, inbound), undefined);
      const call = this.#callOf(request, inbound);
      if (typeof call === "string") return replyOf(id, invalid(call), undefined);
      const outcome = await this.#service.handle(call);
      return replyOf(id, encodeLegacyReply(outcome, call), outcome);
    } finally {
      this.running.delete(id);
    }
  }

  receive(message: Notice | Response): void {
    if (message.kind === "response") this.#questions.answer(message);
    else if (message.method === "notifications/cancelled") this.running.get(message.params.requestId as Id)?.cancel();
    else if (message.method === "notifications/roots/list_changed") void this.#passOnRoots();
  }

  /** Running calls go on, but nothing more is sent to the client outside them, or asked of it. */
  end(): void {
    this.ended.cancel();
    this.#questions.abandon();
    for (const lifetime of this.#subscriptions.values()) lifetime.cancel();
  }

  #callOf(request: Request, inbound: Inbound): Call | string {
    // No seal is checked for a call that is followed, so this would let in a state that was issued to someone else.
    if (request.params.requestState !== undefined) return `\`requestState\` needs MCP ${MODERN_VERSION}`;
    return callOf(request, inbound, {
      clientCapabilities: this.#clientCapabilities,
      logLevel: this.#logLevel,
      paramHeaders: undefined,
      ask: async (question) => {
        if (this.ended.cancelled || !canAnswer(this.#clientCapabilities, question)) return cannotAnswer(question);
        return this.#questions.ask(question, (text) => inbound.send(text) || this.#push(text), inbound.cancellation);
      },
    });
  }

  async #answer(request: Request, inbound: Inbound): Promise<Answer> {
    const { method, params } = request;
    switch (method) {
      case "initialize":
        return this.#initialize(params);
      case "ping":
        return DONE;
      case "logging/setLevel":
        if (severityOf(params.level) < 0) return invalid(`\`level\` must be one of ${LOG_LEVELS.join(", ")}`);
        this.#logLevel = String(params.level);
        this.#service.configure(this.caller, { logLevel: this.#logLevel });
        return DONE;
      case "resources/subscribe":
        return this.#subscribe(request, inbound);
      case "resources/unsubscribe":
        this.#subscriptions.get(params.uri as string)?.cancel();
        return DONE;
      default:
        return { error: { code: METHOD_NOT_FOUND, message: `There is no method \`${excerpt(method)}\`` } };
    }
  }

  async #initialize({ protocolVersion, capabilities }: Readonly<JsonObject>): Promise<Answer> {
    const { elicitation, sampling, roots, experimental, extensions } = asObject(capabilities);
    const all = { elicitation, sampling, roots, experimental, extensions: { ...asObject(extensions), ...EXTENSIONS } };
    this.#clientCapabilities = all;
    const instructions = (await this.#service.catalog(this.caller)).instructions();
    if (!this.#isInitialized) this.ended.on(this.#service.watch(this.caller, this.#notify));
    this.#isInitialized = true;
    const version = LEGACY_VERSIONS.find((known) => known === protocolVersion) ?? LATEST_LEGACY_VERSION;
    return {
      result: {
        protocolVersion: version,
        capabilities: capabilitiesOf(this.#service),
        serverInfo: this.#service.identity,
        instructions,
      },
    };
  }

  async #subscribe(request: Request, inbound: Inbound): Promise<Answer> {
    const { uri } = request.params;
    if (typeof uri !== "string") return invalid("`uri` must be a string");
    if (this.#subscriptions.has(uri)) return DONE;
    if (this.#subscriptions.size >= MAX_SUBSCRIPTIONS)
      return invalid(`A session takes at most ${MAX_SUBSCRIPTIONS} subscriptions`);
    const call = this.#callOf(request, inbound);
    if (typeof call === "string") return invalid(call);
    const lifetime = new Cancellation();
    this.#subscriptions.set(uri, lifetime);
    lifetime.on(() => this.#subscriptions.delete(uri));
    const answer = encodeLegacyReply(await this.#service.handle({ ...call, lifetime, notify: this.#notify }), call);
    if (answer.error) lifetime.cancel();
    return answer;
  }

  async #passOnRoots(): Promise<void> {
    const answer = await this.#questions.ask({ method: "roots/list" }, (text) => this.#push(text), this.ended);
    if (!answer.error) this.#service.configure(this.caller, { roots: answer.result });
  }

  readonly #notify: Notify = (notification) => {
    const isUnwanted =
      notification.method === "notifications/message" && !wantsLog(this.#logLevel, notification.params?.level);
    if (isUnwanted || this.#push(notificationText(notification))) return;
    if (LISTEN_FLAGS.has(notification.method)) this.#missedChanges.add(notification.method);
  };

  #push(text: string): boolean {
    return this.#stream?.send(text) ?? false;
  }
}

function invalid(message: string): Answer {
  return { error: { code: INVALID_PARAMS, message } };
}
