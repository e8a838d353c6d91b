import { fileURLToPath } from "node:url";
import { LOCAL } from "../core/caller.js";
import type { Layer } from "../core/handler.js";
import type { Logger } from "../core/logger.js";
import { type Answerers, answerableBy } from "./answers.js";
import { loadSettings } from "./config/load.js";
import type { Config } from "./config/schema.js";
import { Engine } from "./engine.js";
import { createLogger } from "./logger.js";
import { Mesh } from "./mesh.js";

export interface MeshOptions {
  /** Your own layers, such as one that injects an argument or trims a result. They run before the checks. */
  readonly layers?: readonly Layer[];
  /** Handlers for the servers' questions. */
  readonly answer?: Answerers;
  /** Whether a saved change to the config file takes effect. Default: true. */
  readonly watch?: boolean;
  /** A pino logger, or anything with its four methods. Default: warnings and errors, to stderr. */
  readonly logger?: Logger;
}

/**
 * Resolves once every server has listed its tools or failed, or after its `startTimeout`.
 * @throws ConfigError for a wrong config; MeshError if a `required` server is not up.
 */
export async function createMesh(config: string | URL | Config, options: MeshOptions = {}): Promise<Mesh> {
  const { layers, answer = {}, watch = true, logger = createLogger("warn") } = options;
  const settings = await loadSettings(config instanceof URL ? fileURLToPath(config) : config);
  const engine = await Engine.open(settings, { logger, answerable: answerableBy(answer), watch, layers });
  try {
    await engine.started;
  } catch (error) {
    await engine.close();
    throw error;
  }
  return new Mesh(engine, LOCAL, answer);
}
