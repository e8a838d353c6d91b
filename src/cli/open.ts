import { existsSync } from "node:fs";
import { callerNamed } from "../auth/local-callers.js";
import { type Caller, LOCAL } from "../core/caller.js";
import { ConfigError } from "../core/errors.js";
import { QUESTION_KINDS } from "../core/messages.js";
import { loadSettings, type Settings } from "../mesh/config/load.js";
import { Engine } from "../mesh/engine.js";
import { createLogger } from "../mesh/logger.js";

const DEFAULT_FILES = ["capmesh.yaml", "capmesh.yml", "capmesh.json"];

export interface CommonOptions {
  readonly config?: string;
  readonly json?: boolean;
  readonly as?: string;
}

/** Whoever can read the config has the servers' credentials anyway, so the command line is the operator's. */
export function callerOf({ as }: CommonOptions, { controls }: Engine): Caller {
  return as === undefined ? LOCAL : callerNamed(as, controls.policy);
}

export function settingsFrom({ config }: CommonOptions): Promise<Settings> {
  const file = config ?? (process.env.CAPMESH_CONFIG || DEFAULT_FILES.find((name) => existsSync(name)));
  if (file !== undefined) return loadSettings(file);
  throw new ConfigError("There is no capmesh.yaml here. Write one, or pass an MCP client's config with --config FILE.");
}

/** Starts the servers for one piece of work, and ends them after it. They are greeted as the gateway greets them. */
export async function withEngine<Result>(
  settings: Settings,
  work: (engine: Engine) => Promise<Result>,
  logLevel = "warn",
) {
  const logger = createLogger(logLevel, "plain");
  const engine = await Engine.open(settings, { logger, answerable: Object.values(QUESTION_KINDS), watch: false });
  try {
    await engine.started;
    return await work(engine);
  } finally {
    await engine.close();
  }
}
