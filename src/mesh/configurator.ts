import { isDeepStrictEqual } from "node:util";
import { settingsLookup } from "../catalog/capabilities.js";
import type { Lock } from "../catalog/lock/lock.js";
import { readLock } from "../catalog/lock/lock-file.js";
import type { ToolHistory } from "../catalog/tool-history.js";
import { MeshError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { fault, messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { AccessSettings, ServerSettings } from "../core/settings.js";
import { AddressBook } from "../upstream/address-book.js";
import { loadSettings, type Settings } from "./config/load.js";
import type { ServerConfig } from "./config/schema.js";
import { watchSaves } from "./config/watch.js";
import { changesOf, type Parts, partsOf } from "./config-changes.js";
import type { Roster } from "./roster.js";

/** What is read before a mesh starts. */
export interface Foundation {
  readonly settings: Settings;
  readonly lock: Lock | undefined;
  readonly history: ToolHistory;
}

export interface ConfigListener {
  accessChanged(access: AccessSettings): void;
  /** For the audit: the parts that were added, removed or changed. */
  changed(changes: JsonObject): void;
  /** The servers that a change has brought have started. */
  applied(): void;
}

/** Works out which servers and rules are wanted, from the config, the lock, DNS, `add` and `remove`, as they change. */
export class Configurator {
  settings: Settings;
  readonly addresses: AddressBook;
  readonly #roster: Roster;
  readonly #runtime: Runtime;
  readonly #listener: ConfigListener;
  readonly #history: ToolHistory;
  /** What `add` and `remove` have laid over the config. They outlast a change of the file. */
  readonly #overrides = new Map<string, ServerSettings | undefined>();
  readonly #watches: (() => void)[] = [];
  #lock: Lock | undefined;
  #parts: Parts | undefined;
  #isStopped = false;

  constructor({ settings, lock, history }: Foundation, roster: Roster, runtime: Runtime, listener: ConfigListener) {
    this.#listener = listener;
    this.settings = settings;
    this.#lock = lock;
    this.#history = history;
    this.#roster = roster;
    this.#runtime = runtime;
    this.addresses = new AddressBook(runtime.clock, () => void this.apply());
    this.#warn(settings.warnings);
  }

  /** Resolves once each new server has listed or failed, or its start timeout is over. */
  async apply(): Promise<void> {
    if (this.#isStopped) return;
    const isChanged = this.#noteChanges();
    const firstAnswers = this.addresses.follow(this.#servers());
    if (firstAnswers) await firstAnswers;
    const { capabilities } = this.settings;
    await this.#roster.apply(
      this.#servers().map((server) => this.addresses.expand(server)),
      {
        settingsOf: settingsLookup(capabilities),
        lock: this.#lock,
        history: this.#history,
      },
    );
    if (isChanged && !this.#isStopped) this.#listener.applied();
  }

  watchFiles(): void {
    const { file, lockFile } = this.settings;
    const { clock } = this.#runtime;
    if (file) this.#watches.push(watchSaves(file, clock, () => void this.#reloadConfig(file)));
    if (lockFile) this.#watches.push(watchSaves(lockFile, clock, () => void this.reloadLock()));
  }

  async reloadLock(): Promise<void> {
    const { lockFile: file } = this.settings;
    const { logger } = this.#runtime;
    const before = this.#lock;
    try {
      this.#lock = file === undefined ? undefined : readLock(file);
    } catch (error) {
      return logger.error({ file }, `The lock was not reloaded, and the last good one stays. ${messageOf(error)}`);
    }
    if (isDeepStrictEqual(before, this.#lock)) return;
    await this.apply();
    if (this.#lock) logger.info({ file }, "The lock was reloaded.");
    else logger.warn({ file }, "The lock is gone, so contracts now follow their servers.");
  }

  async add(name: string, config: ServerConfig): Promise<ServerSettings | undefined> {
    const { server, warnings } = this.settings.readServer(name, config);
    this.#warn(warnings);
    this.#overrides.set(name, server);
    await this.apply();
    return server;
  }

  async remove(name: string): Promise<void> {
    if (!this.#servers().some((server) => server.name === name)) {
      throw new MeshError(fault("not_found", `There is no server \`${name}\`.`));
    }
    const isInConfig = this.settings.servers.some((server) => server.name === name);
    if (isInConfig) this.#overrides.set(name, undefined);
    else this.#overrides.delete(name);
    await this.apply();
  }

  stop(): void {
    this.#isStopped = true;
    this.addresses.follow([]);
    for (const stopWatching of this.#watches) stopWatching();
  }

  /** The first time, a file is compared with what it was when capmesh last ran. */
  #noteChanges(): boolean {
    const before = this.#parts;
    const parts = partsOf(this.settings, this.#servers(), this.#lock);
    const changes = before && changesOf(before, parts);
    if (before && !changes) return false;
    this.#parts = parts;
    if (changes) this.#listener.changed(changes);
    const { file } = this.settings;
    if (file === undefined || this.#overrides.size > 0) return true;
    let whileStopped: JsonObject | undefined;
    const remember = (stored: Parts | undefined) => {
      whileStopped = stored && changesOf(stored, parts);
      return stored && !whileStopped ? undefined : { value: parts };
    };
    this.#runtime.store
      .table<Parts>("configs")
      .update(file, remember)
      .then(() => !before && whileStopped && this.#listener.changed(whileStopped))
      .catch((error) => this.#runtime.logger.warn({ file }, `Cannot store the config's hashes: ${messageOf(error)}`));
    return true;
  }

  #servers(): ServerSettings[] {
    const configured = this.settings.servers.map((server) => [server.name, server] as const);
    return [...new Map([...configured, ...this.#overrides]).values()].filter((server) => server !== undefined);
  }

  async #reloadConfig(file: string): Promise<void> {
    const { logger } = this.#runtime;
    const before = this.settings;
    let saved: Settings;
    try {
      saved = await loadSettings(file);
      // A save that was cut short could otherwise let everybody in.
      if (before.access.callers && !saved.access.callers)
        throw new Error("To do without `callers`, start capmesh anew.");
    } catch (error) {
      return logger.error({ file }, `The config was not reloaded, and the last good one stays. ${messageOf(error)}`);
    }
    const changed = (...keys: (keyof Settings)[]) => keys.some((key) => !isDeepStrictEqual(before[key], saved[key]));
    if (changed("listen", "state", "ledger", "lockFile", "audit", "approvalTtlMs")) {
      logger.warn(
        { file },
        "Only servers, capabilities and callers are reloaded. The rest takes effect at the next start.",
      );
    }
    const { servers, capabilities, access, readServer } = saved;
    this.settings = { ...before, servers, capabilities, access, readServer };
    if (!changed("servers", "capabilities", "access")) return;
    if (changed("access")) this.#listener.accessChanged(access);
    this.#warn(saved.warnings);
    await this.apply();
    logger.info({ file }, "The config was reloaded.");
  }

  #warn(warnings: readonly string[]): void {
    for (const warning of warnings) this.#runtime.logger.warn({}, warning);
  }
}
