// A web page can make a browser send requests to a port on this machine, under the page's own name if it rebinds DNS.
import type { IncomingMessage } from "node:http";
import { ConfigError } from "../core/errors.js";
import { isLoopback } from "../core/loopback.js";
import type { ListenSettings } from "../core/settings.js";
import { excerpt } from "../core/wording.js";

/** @throws ConfigError if the settings would let others in where everyone may call everything. */
export function refuseToExpose({ host, allowedHosts, allowedOrigins }: ListenSettings): void {
  const name = [...allowedHosts, ...allowedOrigins.map((origin) => new URL(origin).hostname)].find(
    (each) => !isLoopback(each),
  );
  const exposure = isLoopback(host) ? name && `serve the name ${name}` : `listen on ${host}`;
  if (!exposure) return;
  throw new ConfigError(
    `Cannot ${exposure}: anyone who can reach it could call every tool. Configure \`callers\`, or stay on 127.0.0.1.`,
  );
}

/** Returns a check that gives the reason for refusing a request, if there is one. */
export function hostGuard({
  host: address,
  allowedHosts,
  allowedOrigins,
}: ListenSettings): (request: IncomingMessage) => string | undefined {
  // Beyond loopback every request needs credentials, which a rebinding page does not have.
  const takesAnyHost = !isLoopback(address) && allowedHosts.length === 0;
  let lastAllowed: string | undefined;
  return ({ method, headers }) => {
    const { host = "", origin } = headers;
    if (host !== lastAllowed && !takesAnyHost) {
      const name = hostnameOf(`http://${host}`);
      if (!isLoopback(name) && !allowedHosts.includes(name)) {
        return `The Host \`${excerpt(host)}\` is not served: use 127.0.0.1 or localhost, or list it in \`listen.allowedHosts\``;
      }
      lastAllowed = host;
    }
    if (origin === undefined) return undefined;
    if (!isLoopback(hostnameOf(origin)) && !allowedOrigins.includes(origin)) {
      return `Requests from the Origin \`${excerpt(origin)}\` are not served`;
    }
    // Any page may post a form or plain text without asking first. For JSON, the browser asks.
    const isForm = method === "POST" && !headers["content-type"]?.startsWith("application/json");
    return isForm ? "A request with an Origin must have the Content-Type application/json" : undefined;
  };
}

function hostnameOf(text: string): string {
  const url = URL.parse(text);
  return url !== null && url.username === "" ? url.hostname : "";
}
