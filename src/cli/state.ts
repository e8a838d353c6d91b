// The config's reader and SQLite are loaded only when needed: they take many times longer than a search of the audit.
import { existsSync, readdirSync, statSync } from "node:fs";
import type { AuditStore } from "../core/audit-store.js";
import { systemClock } from "../core/clock.js";
import { ConfigError } from "../core/errors.js";
import type { Runtime } from "../core/runtime.js";
import type { Settings } from "../mesh/config/load.js";
import { fileAudit } from "../store/audit/file-audit.js";
import { openStore } from "../store/open-store.js";
import type { CommonOptions } from "./open.js";

export interface StateOptions extends CommonOptions {
  readonly state?: string;
}

/** Opens only the store, so that the command works while the servers are down, and on a kit server's state too. */
export async function withState<Result>(
  options: StateOptions,
  work: (runtime: Runtime, settings: Settings) => Promise<Result>,
): Promise<Result> {
  const settings = await settingsOf(options);
  const { createLogger } = await import("../mesh/logger.js");
  const store = await openStore(settings.state, systemClock);
  try {
    return await work({ store, clock: systemClock, logger: createLogger("warn", "plain") }, settings);
  } finally {
    await store.close();
  }
}

/** Only the audit's files, to be read. Nothing is written, so a read-only copy of a state will do. */
export async function auditIn(options: StateOptions): Promise<AuditStore> {
  return fileAudit(namedState(options) ?? (await settingsOf(options)).state, systemClock);
}

async function settingsOf(options: StateOptions): Promise<Settings> {
  const named = namedState(options);
  const configured =
    (named ?? process.env.CAPMESH_STATE) && options.config === undefined
      ? await (await import("../mesh/config/load.js")).loadSettings({ servers: {} })
      : await (await import("./open.js")).settingsFrom(options);
  const state = named ?? configured.state;
  if (state === "memory") throw new ConfigError("With `state: memory`, nothing can be read from another process.");
  return { ...configured, state };
}

/** A wrong folder must not pass for an empty audit. */
function namedState({ state }: StateOptions): string | undefined {
  if (state === undefined) return undefined;
  if (!existsSync(state) || !statSync(state).isDirectory()) throw new ConfigError(`There is no folder ${state}.`);
  if (readdirSync(state).some((name) => /^\w+\.capmesh$/.test(name))) return state;
  throw new ConfigError(`${state} is not a state folder: it holds no state.capmesh.`);
}
