import { type Dispatcher, EnvHttpProxyAgent, Pool } from "undici";
import type { UrlEndpoint } from "../../core/settings.js";

const PROXY_VARIABLES = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];

/** A pool of connections to one endpoint. With no `connections` it opens as many as are asked for at once. */
export function createDispatcher({ url, socket, tls }: UrlEndpoint, connections?: number): Dispatcher {
  const options = {
    connections,
    // Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn verification off.
    connect: { ...tls, rejectUnauthorized: true, socketPath: socket },
    // A call's timeout is the pipeline's to keep, since progress resets it.
    headersTimeout: 0,
    bodyTimeout: 0,
  };
  const mayUseProxy = socket === undefined && PROXY_VARIABLES.some((name) => process.env[name]);
  return mayUseProxy ? new EnvHttpProxyAgent(options) : new Pool(new URL(url).origin, options);
}
