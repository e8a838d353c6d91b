import type * as Mcp from "@modelcontextprotocol/client";
import { type AuditFilter, queryAudit } from "../audit/query.js";
import type { AuditRecord } from "../audit/records.js";
import { type Call, createCall } from "../core/call.js";
import { type Caller, LOCAL } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import type { Capability, Effect } from "../core/capability.js";
import { MeshError } from "../core/errors.js";
import { asString, EMPTY, type JsonObject } from "../core/json.js";
import type { Notification, Notify } from "../core/messages.js";
import { type Fault, fault } from "../core/outcome.js";
import { didYouMean } from "../core/wording.js";
import { IDEMPOTENCY_KEY } from "../wire/mcp/protocol.js";
import { type Answerers, answer, capabilitiesOf } from "./answers.js";
import { argumentsOf, type CallOptions, cancelOnAbort, listenersOf, timeoutOf } from "./call-options.js";
import type { ServerConfig } from "./config/schema.js";
import type { Engine } from "./engine.js";
import { type LoginOptions, login } from "./login.js";
import type { ReviewDesk } from "./review-desk.js";
import type { ServerStatus } from "./status.js";

export interface CapabilityInfo {
  readonly name: string;
  /** The name as a model reads it. Calls take either. */
  readonly alias: string;
  readonly description: string;
  readonly inputSchema: Readonly<JsonObject>;
  readonly outputSchema: Readonly<JsonObject> | undefined;
  readonly annotations: Mcp.ToolAnnotations | undefined;
  readonly effect: Effect;
  readonly tags: readonly string[];
  /** The replicas that offer it. */
  readonly providers: readonly string[];
}

/** Many servers as one set of capabilities, for one caller. A method that makes a call throws a fault as MeshError. */
export class Mesh {
  readonly #engine: Engine;
  readonly #caller: Caller;
  readonly #answerers: Answerers;
  readonly #clientCapabilities: JsonObject;

  /** @internal Use `createMesh`. */
  constructor(engine: Engine, caller: Caller, answerers: Answerers) {
    this.#engine = engine;
    this.#caller = caller;
    this.#answerers = answerers;
    this.#clientCapabilities = capabilitiesOf(answerers);
  }

  /** Resolves with the tool's result, also where that has `isError`. A task is followed to its end. */
  call(name: string, args: Readonly<JsonObject> = EMPTY, options: CallOptions = EMPTY): Promise<Mcp.CallToolResult> {
    return this.#request({ method: "tools/call", name, arguments: args }, options);
  }

  readResource(uri: string, options: CallOptions = EMPTY): Promise<Mcp.ReadResourceResult> {
    return this.#request({ method: "resources/read", name: uri }, options);
  }

  getPrompt(
    name: string,
    args: Readonly<Record<string, string>> = {},
    options: CallOptions = EMPTY,
  ): Promise<Mcp.GetPromptResult> {
    return this.#request({ method: "prompts/get", name, arguments: args }, options);
  }

  complete(params: Mcp.CompleteRequestParams, options: CallOptions = EMPTY): Promise<Mcp.CompleteResult> {
    const name = params.ref.type === "ref/prompt" ? params.ref.name : params.ref.uri;
    return this.#request({ method: "completion/complete", name, params }, options);
  }

  /** Resolves with the function that ends the subscription. */
  async subscribe(uri: string, onUpdate: (uri: string) => void): Promise<() => void> {
    const lifetime = new Cancellation();
    const notify = this.#guarded(({ params }) => onUpdate(asString(params?.uri) ?? uri));
    await this.#request({ method: "resources/subscribe", name: uri, lifetime, notify }, EMPTY);
    return () => lifetime.cancel();
  }

  /** Passes on what belongs to no call, such as `notifications/tools/list_changed`. Returns the function that stops it. */
  watch(listener: (notification: Notification) => void): () => void {
    return this.#engine.watch(this.#caller, this.#guarded(listener));
  }

  capabilities(): CapabilityInfo[] {
    return this.#catalog().capabilities.map(infoOf);
  }

  resources(): Mcp.Resource[] {
    return [...this.#catalog().lists.resources] as Mcp.Resource[];
  }

  resourceTemplates(): Mcp.ResourceTemplateType[] {
    return [...this.#catalog().lists.resourceTemplates] as Mcp.ResourceTemplateType[];
  }

  prompts(): Mcp.Prompt[] {
    return [...this.#catalog().lists.prompts] as Mcp.Prompt[];
  }

  /** The servers' instructions for a model, each under its namespace. */
  instructions(): string | undefined {
    return this.#catalog().instructions();
  }

  status(): ServerStatus[] {
    return this.#asOperator().status();
  }

  /** In Prometheus's text format. */
  async metrics(): Promise<string> {
    return this.#asOperator().metrics();
  }

  /** The newest records that pass the filter, oldest first. */
  async audit(filter: AuditFilter = {}): Promise<AuditRecord[]> {
    return queryAudit(this.#asOperator().runtime.store.audit, filter);
  }

  /** The approvals and unknown outcomes that wait for a person. */
  get review(): ReviewDesk {
    return this.#asOperator().controls.review;
  }

  /** The same mesh under another identity, with its own sessions, credentials and keys, and the rules of its `role`. */
  as<Identity extends Caller>(identity: Identity): Mesh {
    const { id, role } = identity ?? {};
    if (typeof id !== "string" || id === "" || id === LOCAL.id)
      throw new TypeError("An identity needs an `id`, other than `local`");
    const { policy } = this.#asOperator().controls;
    if (role === undefined && !policy.isOpen)
      throw new TypeError("Callers are configured, so an identity needs a `role`");
    if (role !== undefined && !policy.roles.has(role))
      throw new TypeError(`There is no \`${role}\` under \`callers\`.${didYouMean(String(role), policy.roles.keys())}`);
    return new Mesh(this.#engine, identity, this.#answerers);
  }

  /** Resolves once the lists hold what this caller's own credentials show. Calls wait for that by themselves. */
  async ready(): Promise<void> {
    await this.#engine.catalog(this.#caller);
  }

  /** Signs this caller in to a server with OAuth, and resolves once the lists show what that opens. */
  login(server: string, options: LoginOptions): Promise<void> {
    return login(this.#engine, server, this.#caller, options);
  }

  /** Reads the lock and discovers every server again. */
  refresh(): Promise<void> {
    return this.#engine.refresh(this.#caller);
  }

  /** Adds or replaces a server, and resolves once it has listed or failed. */
  async add(name: string, server: ServerConfig): Promise<void> {
    return this.#asOperator().add(name, server);
  }

  /** Calls that are running on the server still finish. */
  async remove(name: string): Promise<void> {
    return this.#asOperator().remove(name);
  }

  /** Ends every caller's sessions and child processes, and with them any call that is still running. */
  close(): Promise<void> {
    return this.#engine.close();
  }

  /** A mesh under a role must not widen its own rights, or learn what its rules hide. */
  #asOperator(): Engine {
    if (this.#caller.role === undefined) return this.#engine;
    throw new MeshError(fault("denied", "Only the mesh that `createMesh` returned may do this, not one under a role."));
  }

  #catalog() {
    return this.#engine.currentCatalog(this.#caller);
  }

  async #request<Result>(
    request: Partial<Call> & Pick<Call, "method" | "name">,
    options: CallOptions,
  ): Promise<Result> {
    const { name, arguments: args = EMPTY } = request;
    const { signal, onProgress, onLog } = options;
    const caller = this.#caller;
    const logLevel = onLog && (options.logLevel ?? "info");
    const cancellation = new Cancellation();
    const call = createCall({
      method: request.method,
      name,
      arguments: argumentsOf(name, args),
      params: request.params,
      lifetime: request.lifetime,
      meta: options.meta,
      key: options.key ?? (options.meta?.[IDEMPOTENCY_KEY] as string | undefined),
      timeoutMs: timeoutOf(options),
      caller,
      origin: options.session === undefined ? undefined : { session: String(options.session) },
      cancellation,
      logLevel,
      clientCapabilities: this.#clientCapabilities,
      notify: request.notify ?? (onProgress || onLog ? this.#guarded(listenersOf(options, logLevel)) : undefined),
      ask: (question) =>
        answer(this.#answerers, question, { caller, name, signal: cancellation.signal }, this.#engine.runtime.logger),
    });
    const stopListening = signal && cancelOnAbort(signal, cancellation);
    try {
      const outcome = await this.#engine.handle(call);
      if (outcome.kind === "result") return outcome.result as Result;
      // The call is followed to its end, so it comes to a result or a fault.
      throw new MeshError(outcome as Fault);
    } finally {
      stopListening?.();
    }
  }

  /** A listener runs inside a connection's reading of its stream, which its exception must not break. */
  #guarded(listener: (notification: Notification) => unknown): Notify {
    return async (notification) => {
      try {
        await listener(notification);
      } catch (err) {
        this.#engine.runtime.logger.error({ err }, `A listener for ${notification.method} failed.`);
      }
    };
  }
}

export function infoOf(capability: Capability): CapabilityInfo {
  const { name, alias, description, inputSchema, outputSchema, effect, tags, definition } = capability;
  const annotations = definition.annotations as Mcp.ToolAnnotations | undefined;
  const providers = capability.providers.map(({ replica }) => replica.id);
  return { name, alias, description, inputSchema, outputSchema, annotations, effect, tags, providers };
}
