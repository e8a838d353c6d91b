import { isIP, type LookupFunction } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { type Dispatcher, EnvHttpProxyAgent, Pool } from "undici";

const PROXY_VARIABLES = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];
/** Said outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn verification off. */
const VERIFIED = { rejectUnauthorized: true };

export interface Destination {
  readonly url: string;
  readonly socket: string | undefined;
  readonly address?: string;
  readonly tls: Pick<ConnectionOptions, "ca" | "cert" | "key" | "passphrase" | "servername">;
}

/** The name of a variable that sets a proxy, if one does. */
export function proxyVariable(): string | undefined {
  return PROXY_VARIABLES.find((name) => process.env[name]);
}

export interface PoolOptions {
  /** Default: as many as are asked for at once. */
  readonly connections?: number;
  /** Told 1 when a socket has opened, and -1 when one has closed. */
  readonly onSockets?: (change: 1 | -1) => void;
}

/** A pool of connections to one origin. */
export function createDispatcher(
  { url, socket, address, tls }: Destination,
  { connections, onSockets }: PoolOptions = {},
): Dispatcher {
  const options = {
    connections,
    connect: { ...tls, ...VERIFIED, socketPath: socket, lookup: address === undefined ? undefined : lookupOf(address) },
    // A call's timeout is the pipeline's to keep, since progress resets it.
    headersTimeout: 0,
    bodyTimeout: 0,
  };
  const factory = (origin: string | URL, poolOptions: Pool.Options) =>
    new Pool(origin, poolOptions).on("connect", () => onSockets?.(1)).on("disconnect", () => onSockets?.(-1));
  return socket === undefined && address === undefined && proxyVariable()
    ? new EnvHttpProxyAgent({ ...options, factory, proxyTls: VERIFIED })
    : factory(new URL(url).origin, options);
}

function lookupOf(address: string): LookupFunction {
  const family = isIP(address);
  // Node expects the answer later, as from DNS: an error in connecting would else find no listener yet.
  return (_, { all }, found) =>
    setImmediate(() => (all ? found(null, [{ address, family }]) : found(null, address, family)));
}
