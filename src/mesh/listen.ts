import type { FastifyInstance } from "fastify";
import { callerNamed, callerOnStdio } from "../auth/local-callers.js";
import type { Listener, ListenerOptions } from "../listener/listener.js";
import type { Operations } from "../listener/operations.js";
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
  const { controls, as, isReady, metrics } = options;
  if (options.stdio) {
    const caller =
      as === undefined ? await callerOnStdio(controls.gate, controls.policy) : callerNamed(as, controls.policy);
    return (await import("../listener/stdio-listener.js")).listenOnStdio(options, caller);
  }
  const [{ listenOnHttp }, mayReadMetrics] = await Promise.all([
    import("../listener/http-listener.js"),
    controls.metricsCheck(),
  ]);
  return listenOnHttp({ ...options, operations: { isReady, metrics, mayReadMetrics } });
}
