import type { Logger } from "../core/logger.js";
import { QUESTION_KINDS } from "../core/messages.js";
import type { ListenSettings } from "../core/settings.js";
import type { Listener } from "../listener/listener.js";
import { closeOnSignals } from "../listener/signals.js";
import type { Settings } from "../mesh/config/load.js";
import { Engine } from "../mesh/engine.js";
import { listen } from "../mesh/listen.js";
import { serveAdmin } from "./admin.js";

export interface GatewayOptions {
  readonly listen: ListenSettings;
  readonly stdio: boolean;
  readonly as: string | undefined;
  readonly logger: Logger;
}

export interface Gateway {
  readonly engine: Engine;
  readonly url: string | undefined;
}

/**
 * Listens at once, so that `/healthz` answers during the start, and resolves when the start's wait is over. It runs
 * until a signal, or the end of stdin.
 */
export async function startGateway(settings: Settings, options: GatewayOptions): Promise<Gateway> {
  const { logger } = options;
  // Any client may come, so servers are told that they may ask anything.
  const engine = await Engine.open(settings, { logger, answerable: Object.values(QUESTION_KINDS), watch: true });
  let close = () => engine.close();
  const listening = listenFor(engine, options).then((listener) => {
    close = closeOnSignals(listener, () => engine.close());
    return listener;
  });
  try {
    const [{ url }] = await Promise.all([listening, engine.started]);
    return { engine, url };
  } catch (error) {
    await listening.catch(() => {});
    await close();
    throw error;
  }
}

async function listenFor(engine: Engine, options: GatewayOptions): Promise<Listener> {
  const { controls, runtime } = engine;
  const isAdmin = options.stdio ? undefined : await controls.tokenCheck("admin");
  return listen({
    ...options,
    service: engine,
    controls,
    clock: runtime.clock,
    isReady: () => engine.isStarted,
    metrics: () => engine.metrics(),
    routes: (app) => isAdmin && serveAdmin(app, engine, isAdmin),
  });
}
