import { rootCertificates } from "node:tls";
import type { FetchLike } from "@modelcontextprotocol/client";
import type { Dispatcher } from "undici";
import type { UrlEndpoint } from "../../core/settings.js";
import { createDispatcher, type Destination } from "../http/dispatcher.js";
import { networkFault } from "../http/http-faults.js";
import { SignInError } from "./sign-in-error.js";

const MAX_BODY_BYTES = 1024 * 1024;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** The server names the URLs of its sign-in. It may not point at other schemes, or at plain HTTP inside our network. */
export function requireSafe(url: URL, endpoint: UrlEndpoint): void {
  const server = new URL(endpoint.url);
  const isNear = url.origin === server.origin || (LOOPBACK.test(url.hostname) && LOOPBACK.test(server.hostname));
  if (url.protocol === "https:" || (url.protocol === "http:" && isNear)) return;
  throw new SignInError(`It leads to ${url.protocol}//${url.host}, which is not https.`);
}

/** A `fetch` with the server's TLS and proxy settings. Its requests are rare, so it keeps no connection. */
export function oauthFetch(endpoint: UrlEndpoint, signal: AbortSignal): FetchLike {
  return async (target, init = {}) => {
    const url = new URL(target);
    requireSafe(url, endpoint);
    const dispatcher = createDispatcher(destinationOf(url, endpoint));
    // A request that waits for its connection does not heed a signal.
    const abort = () => void dispatcher.destroy();
    signal.addEventListener("abort", abort);
    try {
      signal.throwIfAborted();
      return await exchange(dispatcher, url, init);
    } catch (error) {
      if (signal.aborted) throw new SignInError(`${url.origin} did not answer in time.`);
      throw error instanceof SignInError
        ? error
        : new SignInError(networkFault(url.origin, error as Error, false).message);
    } finally {
      signal.removeEventListener("abort", abort);
      await dispatcher.destroy();
    }
  };
}

/** The socket and the certificate's name are the server's alone, and its authorization server may be a public one. */
function destinationOf({ origin }: URL, endpoint: UrlEndpoint): Destination {
  if (origin === new URL(endpoint.url).origin) return endpoint;
  const { ca, servername: _, ...identity } = endpoint.tls;
  return { url: origin, socket: undefined, tls: { ...identity, ca: ca && [...rootCertificates, ca] } };
}

async function exchange(dispatcher: Dispatcher, url: URL, init: RequestInit): Promise<Response> {
  const { statusCode, headers, body } = await dispatcher.request({
    origin: url.origin,
    path: url.pathname + url.search,
    method: init.method ?? "GET",
    headers: { "user-agent": "capmesh", ...Object.fromEntries(new Headers(init.headers)) },
    body: init.body?.toString(),
  });
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw new SignInError(`The reply of ${url.origin} is too large.`);
    chunks.push(chunk);
  }
  return new Response(size > 0 ? Buffer.concat(chunks) : null, {
    status: statusCode,
    headers: Object.entries(headers).map(([name, value]): [string, string] => [name, String(value)]),
  });
}
