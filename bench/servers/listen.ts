import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

/** Longer than any run: a connection that closes while its contender waits for its turn could lose a call. */
const KEEP_ALIVE_MS = 3_600_000;

/** Serves on a free loopback port and prints the URL. The handler gets each request with its whole body. */
export function listen(handle: (request: IncomingMessage, response: ServerResponse, body: Buffer) => unknown): void {
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => handle(request, response, Buffer.concat(chunks)));
  });
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`));
}
