import { doubtfulRules } from "../auth/rule-report.js";
import { Directory } from "../catalog/directory.js";
import { readLock } from "../catalog/lock/lock-file.js";
import { ToolHistory } from "../catalog/tool-history.js";
import { type Caller, LOCAL } from "../core/caller.js";
import { type Catalog, changeNoticeOf, LIST_NAMES } from "../core/catalog.js";
import { systemClock, within } from "../core/clock.js";
import type { ConnectionEvents } from "../core/connection.js";
import { MeshError } from "../core/errors.js";
import type { Gate } from "../core/gate.js";
import type { Handler, Layer } from "../core/handler.js";
import type { Logger } from "../core/logger.js";
import type { Notify, QuestionKind } from "../core/messages.js";
import { fault } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { ClientSettings, Service } from "../core/service.js";
import type { ServerSettings } from "../core/settings.js";
import { IDENTITY } from "../core/version.js";
import { canAskAgain } from "../routing/resend.js";
import { Router } from "../routing/router.js";
import { openStore } from "../store/open-store.js";
import { openSpans } from "../telemetry/open-spans.js";
import type { Spans } from "../telemetry/spans.js";
import { type ConnectionOptions, ServerConnection } from "../upstream/connection.js";
import { Breaches } from "./breaches.js";
import type { Settings } from "./config/load.js";
import type { ServerConfig } from "./config/schema.js";
import { Configurator, type Foundation } from "./configurator.js";
import { Controls } from "./controls.js";
import { KeptSubscriptions } from "./kept-subscriptions.js";
import { createPipeline } from "./pipeline.js";
import { Roster } from "./roster.js";
import { type ServerStatus, statusOf } from "./status.js";
import { statusMetrics } from "./status-metrics.js";

/** How long calls that a close has cut off get to record that, before the store closes. */
const LAST_RECORDS_MS = 1000;

export interface EngineOptions {
  readonly logger: Logger;
  /** The questions that this process's clients may be able to answer. */
  readonly answerable: readonly QuestionKind[];
  /** Whether a saved change to the config file or the lock takes effect. */
  readonly watch: boolean;
  readonly layers?: readonly Layer[];
}

/** A running mesh. The library, the gateway and the command line are entries to it. */
export class Engine implements Service {
  readonly identity = IDENTITY;
  readonly ledger: string;
  readonly runtime: Runtime;
  readonly directory: Directory;
  readonly controls: Controls;
  readonly handle: Handler;
  /** Resolves when the start's wait is over. Rejects with a MeshError if a `required` server is not up by then. */
  readonly started: Promise<void>;
  isStarted = false;
  readonly #router: Router;
  readonly #roster: Roster;
  readonly #configurator: Configurator;
  readonly #breaches: Breaches;
  readonly #waited: Promise<void>;
  #closed: Promise<void> | undefined;

  /** Resolves as soon as discovery is under way. */
  static async open(settings: Settings, options: EngineOptions): Promise<Engine> {
    const lock = settings.lockFile === undefined ? undefined : readLock(settings.lockFile);
    const runtime = { clock: systemClock, logger: options.logger, store: await openStore(settings.state, systemClock) };
    const [history, spans] = await Promise.all([ToolHistory.open(runtime), openSpans(IDENTITY.name, runtime.logger)]);
    return new Engine({ settings, lock, history }, options, runtime, spans);
  }

  private constructor(
    foundation: Foundation,
    { answerable, watch, layers }: EngineOptions,
    runtime: Runtime,
    spans: Spans | undefined,
  ) {
    this.runtime = runtime;
    this.ledger = runtime.store.ledger.id;
    this.directory = new Directory({
      runtime,
      clientCapabilities: Object.fromEntries(answerable.map((kind) => [kind, {}])),
      connect: (id, server, endpoint, events) => this.#connect({ id, server, endpoint, answerable, events }),
    });
    this.#router = new Router(runtime.clock, spans?.attempts);
    this.#roster = new Roster(this.directory, this.#router, (replicas) => subscriptions.moveFrom(replicas));
    this.controls = new Controls(runtime, foundation.settings, { spans, canSettle: canAskAgain });
    this.#configurator = new Configurator(foundation, this.#roster, runtime, {
      accessChanged: (access) => {
        this.controls.setAccess(access);
        for (const method of new Set(LIST_NAMES.map(changeNoticeOf))) this.directory.watchers.tellAll({ method });
      },
      changed: (changes) => void this.controls.auditor?.event("config", changes),
      applied: () => {
        for (const doubt of this.doubtfulRules()) runtime.logger.warn({}, doubt);
      },
    });
    this.#breaches = new Breaches(runtime.logger);
    const pipeline = createPipeline({
      runtime,
      catalog: (caller) => this.catalog(caller),
      wholeCatalog: (caller) => this.directory.current(caller),
      controls: this.controls,
      hold: this.#roster.hold,
      userLayers: layers,
      onBreach: this.#breaches.add,
      end: this.#router.handle,
    });
    const subscriptions = new KeptSubscriptions(pipeline, runtime.logger);
    this.handle = subscriptions.handle;
    this.#waited = this.#configurator.apply().then(() => {
      this.isStarted = true;
    });
    this.started = this.#waited.then(() => this.#requireServers(this.settings.servers));
    if (watch) this.#configurator.watchFiles();
  }

  get settings(): Settings {
    return this.#configurator.settings;
  }

  get gate(): Gate {
    return this.controls.gate;
  }

  catalog(caller: Caller): Catalog | Promise<Catalog> {
    const whole = this.isStarted
      ? this.directory.catalog(caller)
      : this.#waited.then(() => this.directory.catalog(caller));
    return whole instanceof Promise
      ? whole.then((ready) => this.controls.visible(ready, caller))
      : this.controls.visible(whole, caller);
  }

  /** As the caller may see it, with no wait for what is still being listed. */
  currentCatalog(caller: Caller): Catalog {
    return this.controls.visible(this.directory.current(caller), caller);
  }

  watch(caller: Caller, notify: Notify): () => void {
    return this.directory.watchers.add(caller, notify);
  }

  configure(caller: Caller, settings: ClientSettings): void {
    for (const { connection } of this.directory.entries.flatMap(({ members }) => members))
      connection.configure(caller, settings);
  }

  status(): ServerStatus[] {
    const { leftOut } = this.directory.current(LOCAL);
    const observed = { stationOf: this.#router.stationOf, breachesOf: this.#breaches.of, leftOut };
    return this.directory.entries.map((entry) => statusOf(entry, observed));
  }

  metrics(): Promise<string> {
    return this.controls.metrics(statusMetrics(this.status()));
  }

  doubtfulRules(): string[] {
    return doubtfulRules(this.controls.policy, {
      capabilities: this.directory.current(LOCAL).capabilities,
      servers: this.directory.entries.map(({ server }) => server.name),
      settingsKeys: Object.keys(this.settings.capabilities),
    });
  }

  /** Reads the lock and lists every server again. */
  async refresh(caller: Caller): Promise<void> {
    await this.#configurator.reloadLock();
    await this.directory.refresh(caller);
  }

  async add(name: string, config: ServerConfig): Promise<void> {
    const server = await this.#configurator.add(name, config);
    if (server) this.#requireServers([server]);
  }

  remove(name: string): Promise<void> {
    return this.#configurator.remove(name);
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      this.#configurator.stop();
      await this.#roster.close();
      await within(this.runtime.clock, LAST_RECORDS_MS, this.#roster.drained());
      await this.controls.close();
      await this.runtime.store.close();
    })();
    return this.#closed;
  }

  /** Besides discovery, the router and the address book want to hear of a lost connection. */
  #connect(options: ConnectionOptions): ServerConnection {
    const lost: ConnectionEvents["lost"] = (caller, cause) => {
      options.events.lost(caller, cause);
      this.#router.stationOf(connection).health.lost(cause);
      this.#configurator.addresses.doubt(options.server);
    };
    const connection = new ServerConnection({ ...options, events: { ...options.events, lost } }, this.runtime);
    return connection;
  }

  #requireServers(servers: readonly ServerSettings[]): void {
    const required = new Set(servers.filter((server) => server.required).map(({ name }) => name));
    const missing = this.status().filter(({ name, state }) => required.has(name) && state !== "up" && state !== "idle");
    if (missing.length === 0 || this.#closed) return;
    const lines = missing.map(
      ({ name, cause }) => `The required server \`${name}\` is not up. ${cause ?? "It has not answered in time."}`,
    );
    throw new MeshError(fault("unavailable", lines.join("\n"), { detail: missing[0]?.detail }));
  }
}
