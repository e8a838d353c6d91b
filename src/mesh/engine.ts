import { isDeepStrictEqual } from "node:util";
import { settingsLookup } from "../catalog/capabilities.js";
import { Directory } from "../catalog/directory.js";
import type { Caller } from "../core/caller.js";
import type { Catalog } from "../core/catalog.js";
import { systemClock, within } from "../core/clock.js";
import { MeshError } from "../core/errors.js";
import type { Handler, Layer } from "../core/handler.js";
import type { Logger } from "../core/logger.js";
import type { Notify, QuestionKind } from "../core/messages.js";
import { fault, messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { ClientSettings, Service } from "../core/service.js";
import type { ServerSettings } from "../core/settings.js";
import { IDENTITY } from "../core/version.js";
import { route } from "../routing/route.js";
import { openStore } from "../store/open-store.js";
import { ServerConnection } from "../upstream/connection.js";
import { Breaches } from "./breaches.js";
import { loadSettings, type Settings } from "./config/load.js";
import type { ServerConfig } from "./config/schema.js";
import { watchSaves } from "./config/watch.js";
import { createPipeline } from "./pipeline.js";
import { Roster } from "./roster.js";
import { type ServerStatus, statusOf } from "./status.js";

/** How long calls that a close has cut off get to record that, before the store closes. */
const LAST_RECORDS_MS = 1000;

export interface EngineOptions {
  readonly logger: Logger;
  /** The questions that this process's clients may be able to answer. */
  readonly answerable: readonly QuestionKind[];
  /** Whether a saved change to the config file takes effect. */
  readonly watch: boolean;
  readonly layers?: readonly Layer[];
}

/** A running mesh. The library, the gateway and the command line are entries to it. */
export class Engine implements Service {
  readonly identity = IDENTITY;
  readonly runtime: Runtime;
  readonly directory: Directory;
  readonly handle: Handler;
  /** Resolves when the start's wait is over. Rejects with a MeshError if a `required` server is not up by then. */
  readonly started: Promise<void>;
  isStarted = false;
  settings: Settings;
  readonly #roster: Roster;
  readonly #breaches: Breaches;
  /** What `add` and `remove` have laid over the config. They outlast a change of the file. */
  readonly #overrides = new Map<string, ServerSettings | undefined>();
  readonly #waited: Promise<void>;
  readonly #stopWatching: (() => void) | undefined;
  #closed: Promise<void> | undefined;

  /** Resolves as soon as discovery is under way. */
  static async open(settings: Settings, options: EngineOptions): Promise<Engine> {
    const clock = systemClock;
    return new Engine(settings, options, {
      clock,
      logger: options.logger,
      store: await openStore(settings.state, clock),
    });
  }

  private constructor(settings: Settings, { answerable, watch, layers }: EngineOptions, runtime: Runtime) {
    this.settings = settings;
    this.runtime = runtime;
    this.directory = new Directory({
      runtime,
      clientCapabilities: Object.fromEntries(answerable.map((kind) => [kind, {}])),
      connect: (id, server, endpoint, events) =>
        new ServerConnection({ id, server, endpoint, answerable, events }, runtime),
    });
    this.#roster = new Roster(this.directory);
    this.#breaches = new Breaches(runtime.logger);
    this.handle = createPipeline({
      runtime,
      catalog: (caller) => this.catalog(caller),
      hold: this.#roster.hold,
      userLayers: layers,
      onBreach: this.#breaches.add,
      end: route(runtime.clock),
    });
    this.#warn(settings.warnings);
    this.#waited = this.#apply().then(() => {
      this.isStarted = true;
    });
    this.started = this.#waited.then(() => this.#requireServers(this.settings.servers));
    const { file } = settings;
    this.#stopWatching = watch && file ? watchSaves(file, runtime.clock, () => void this.#reload(file)) : undefined;
  }

  catalog(caller: Caller): Catalog | Promise<Catalog> {
    return this.isStarted ? this.directory.catalog(caller) : this.#waited.then(() => this.directory.catalog(caller));
  }

  watch(caller: Caller, notify: Notify): () => void {
    return this.directory.watchers.add(caller, notify);
  }

  configure(caller: Caller, settings: ClientSettings): void {
    for (const { members } of this.directory.entries)
      for (const { connection } of members) connection.configure(caller, settings);
  }

  status(): ServerStatus[] {
    return this.directory.entries.map((entry) => statusOf(entry, this.#breaches.of));
  }

  async add(name: string, config: ServerConfig): Promise<void> {
    const { server, warnings } = this.settings.readServer(name, config);
    this.#warn(warnings);
    this.#overrides.set(name, server);
    await this.#apply();
    if (server) this.#requireServers([server]);
  }

  async remove(name: string): Promise<void> {
    if (!this.#servers().some((server) => server.name === name)) {
      throw new MeshError(fault("not_found", `There is no server \`${name}\`.`));
    }
    if (this.settings.file) this.#overrides.set(name, undefined);
    else {
      this.#overrides.delete(name);
      this.settings = { ...this.settings, servers: this.settings.servers.filter((server) => server.name !== name) };
    }
    await this.#apply();
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      this.#stopWatching?.();
      await this.#roster.close();
      await within(this.runtime.clock, LAST_RECORDS_MS, this.#roster.drained());
      await this.runtime.store.close();
    })();
    return this.#closed;
  }

  #servers(): ServerSettings[] {
    const byName = new Map([
      ...this.settings.servers.map((server) => [server.name, server] as const),
      ...this.#overrides,
    ]);
    return [...byName.values()].filter((server) => server !== undefined);
  }

  #apply(): Promise<void> {
    return this.#roster.apply(this.#servers(), settingsLookup(this.settings.capabilities));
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

  async #reload(file: string): Promise<void> {
    const { logger } = this.runtime;
    const before = this.settings;
    try {
      this.settings = await loadSettings(file);
    } catch (error) {
      return logger.error({ file }, `The config was not reloaded, and the last good one stays. ${messageOf(error)}`);
    }
    const changed = (...keys: (keyof Settings)[]) =>
      keys.some((key) => !isDeepStrictEqual(before[key], this.settings[key]));
    if (changed("listen", "state"))
      logger.warn({ file }, "A change of `listen` or `state` takes effect at the next start.");
    if (!changed("servers", "capabilities")) return;
    this.#warn(this.settings.warnings);
    await this.#apply();
    logger.info({ file }, "The config was reloaded.");
  }

  #warn(warnings: readonly string[]): void {
    for (const warning of warnings) this.runtime.logger.warn({}, warning);
  }
}
