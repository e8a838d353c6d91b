// A web page can make a browser send requests to a port on this machine, under the page's own name if it rebinds DNS.

import type { IncomingMessage } from "node:http";
import { isIPv4 } from "node:net";
import { excerpt } from "../core/wording.js";

export function isLoopback(hostname: string): boolean {
  return ["localhost", "::1", "[::1]"].includes(hostname) || (isIPv4(hostname) && hostname.startsWith("127."));
}

/** Returns a check that gives the reason for refusing a request, if there is one. */
export function hostGuard(): (request: IncomingMessage) => string | undefined {
  let lastAllowed: string | undefined;
  return ({ method, headers }) => {
    const { host = "", origin } = headers;
    if (host !== lastAllowed) {
      if (!isLoopbackUrl(`http://${host}`))
        return `The Host \`${excerpt(host)}\` is not served: use 127.0.0.1 or localhost`;
      lastAllowed = host;
    }
    if (origin === undefined) return undefined;
    if (!isLoopbackUrl(origin)) return `Requests from the Origin \`${excerpt(origin)}\` are not served`;
    // Any page may post a form or plain text without asking first. For JSON, the browser asks.
    const isForm = method === "POST" && !headers["content-type"]?.startsWith("application/json");
    return isForm ? "A request with an Origin must have the Content-Type application/json" : undefined;
  };
}

function isLoopbackUrl(text: string): boolean {
  const url = URL.parse(text);
  return url !== null && url.username === "" && isLoopback(url.hostname);
}
