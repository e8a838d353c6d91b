import type { HttpListenerOptions } from "./http-listener.js";
import type { Listener } from "./listener.js";

/** A process that serves stdio never loads the HTTP server. */
export async function listen(options: HttpListenerOptions, stdio: boolean): Promise<Listener> {
  if (stdio) return (await import("./stdio-listener.js")).listenOnStdio(options);
  return (await import("./http-listener.js")).listenOnHttp(options);
}
