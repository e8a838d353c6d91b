import { once } from "node:events";
import { onTestFinished } from "vitest";
import { listingServer } from "../fixtures/listing-server.js";

/** The URL of a server that lists these tools word for word, for the running test. */
export async function serveTools(tools, answer = undefined) {
  const server = listingServer(() => tools, answer).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

export const textResult = (text) => ({ content: [{ type: "text", text }] });
