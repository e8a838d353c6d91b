import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { deferred } from "../../core/deferred.js";
import { SignInError } from "./sign-in-error.js";

const HOST = "127.0.0.1";
const PATH = "/callback";

/** Listens on loopback for the browser's return. Any request without the right `state` is turned away. */
export async function openCallback(port = 0) {
  const state = randomBytes(32).toString("base64url");
  const returned = deferred<URLSearchParams>();
  const server = createServer((request, response) => {
    const url = URL.parse(request.url ?? "", `http://${HOST}`);
    const isAwaited = url?.pathname === PATH && url.searchParams.get("state") === state;
    response.writeHead(isAwaited ? 200 : 400, { "content-type": "text/plain", connection: "close" });
    if (!isAwaited) return void response.end("capmesh is not waiting for this sign-in.\n");
    response.once("close", () => returned.resolve(url.searchParams));
    response.end("capmesh has the answer. You can close this page.\n");
  });
  await once(server.listen(port, HOST), "listening").catch(({ code }) => {
    throw new SignInError(`Cannot listen on port ${port} (${code}). Check \`oauth.callbackPort\`.`);
  });
  return {
    url: `http://${HOST}:${(server.address() as AddressInfo).port}${PATH}`,
    state,
    returned: returned.promise,
    close: () => server.close().closeAllConnections(),
  };
}
