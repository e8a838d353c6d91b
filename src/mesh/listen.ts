import type { FastifyInstance } from "fastify";
import { authorizationOnStdio, callerNamed, callerOnStdio } from "../auth/local-callers.js";
import { deferred } from "../core/deferred.js";
import type { Listener, ListenerOptions } from "../listener/listener.js";
import type { Operations } from "../listener/operations.js";
import { watchCredentials } from "../listener/revocation.js";
import type { Controls } from "./controls.js";

export interface ListenOptions extends ListenerOptions, Omit<Operations, "mayReadMetrics"> {
  readonly controls: Controls;
  readonly stdio: boolean;
  /** For stdio: the caller that its client is, in place of a key. */
  readonly as?: string | undefined;
  readonly routes?: (app: FastifyInstance) => void;
}

/** Puts a gateway or a kit server before its clients. A process that serves stdio never loads the HTTP server. */
export async function listen(options: ListenOptions): Promise<Listener> {
  const { controls, isReady, metrics } = options;
  if (options.stdio) return serveOneClient(options);
  const [{ listenOnHttp }, mayReadMetrics] = await Promise.all([
    import("../listener/http-listener.js"),
    controls.metricsCheck(),
  ]);
  return listenOnHttp({ ...options, operations: { isReady, metrics, mayReadMetrics } });
}

async function serveOneClient(options: ListenOptions): Promise<Listener> {
  const { controls, as, logger } = options;
  const { gate, policy } = controls;
  const caller = as === undefined ? await callerOnStdio(gate, policy) : callerNamed(as, policy);
  const listener = (await import("../listener/stdio-listener.js")).listenOnStdio(options, caller);
  const authorization = authorizationOnStdio();
  if (as !== undefined || authorization === undefined) return listener;
  const revoked = deferred<void>();
  const stopWatching = watchCredentials(options, authorization, { caller, origin: { transport: "pipe" } }, () => {
    logger.error({}, "CAPMESH_KEY is no longer valid, so this server stops.");
    revoked.resolve();
  });
  return {
    ...listener,
    abandoned: Promise.race([listener.abandoned, revoked.promise]),
    close() {
      stopWatching();
      return listener.close();
    },
  };
}
