import type { ConnectionOptions } from "node:tls";
import { type Dispatcher, EnvHttpProxyAgent, Pool } from "undici";

const PROXY_VARIABLES = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];
/** Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn verification off. */
const VERIFIED = { rejectUnauthorized: true };

export interface Destination {
  readonly url: string;
  readonly socket: string | undefined;
  readonly tls: Pick<ConnectionOptions, "ca" | "cert" | "key" | "passphrase" | "servername">;
}

/** The name of a variable that sets a proxy, if one does. */
export function proxyVariable(): string | undefined {
  return PROXY_VARIABLES.find((name) => process.env[name]);
}

/** A pool of connections to one origin. With no `connections` it opens as many as are asked for at once. */
export function createDispatcher({ url, socket, tls }: Destination, connections?: number): Dispatcher {
  const options = {
    connections,
    connect: { ...tls, ...VERIFIED, socketPath: socket },
    // A call's timeout is the pipeline's to keep, since progress resets it.
    headersTimeout: 0,
    bodyTimeout: 0,
  };
  return socket === undefined && proxyVariable()
    ? new EnvHttpProxyAgent({ ...options, proxyTls: VERIFIED })
    : new Pool(new URL(url).origin, options);
}
