import { existsSync } from "node:fs";
import { systemClock } from "../core/clock.js";
import { ConfigError } from "../core/errors.js";
import type { Runtime } from "../core/runtime.js";
import { loadSettings, type Settings } from "../mesh/config/load.js";
import { createLogger } from "../mesh/logger.js";
import { openStore } from "../store/open-store.js";
import { type CommonOptions, settingsFrom } from "./open.js";

export interface StateOptions extends CommonOptions {
  readonly state?: string;
}

/** Opens only the store, so that the command works while the servers are down, and on a kit server's state too. */
export async function withState<Result>(
  options: StateOptions,
  work: (runtime: Runtime, settings: Settings) => Promise<Result>,
): Promise<Result> {
  const named = options.state ?? (process.env.CAPMESH_STATE || undefined);
  const configured = await (named !== undefined && options.config === undefined
    ? loadSettings({ servers: {} })
    : settingsFrom(options));
  const settings = { ...configured, state: options.state ?? configured.state };
  if (settings.state === "memory")
    throw new ConfigError("With `state: memory`, nothing can be read from another process.");
  if (options.state !== undefined && !existsSync(options.state))
    throw new ConfigError(`There is no folder ${options.state}.`);
  const store = await openStore(settings.state, systemClock);
  try {
    return await work({ store, clock: systemClock, logger: createLogger("warn", "plain") }, settings);
  } finally {
    await store.close();
  }
}
