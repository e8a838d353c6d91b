import { expect, onTestFinished, test } from "vitest";
import { identity, openServer, pem } from "../../../test/fixtures/guarded-server.js";
import { createDispatcher } from "./dispatcher.js";

test("connects to the given address under the URL's name, and counts its sockets", async () => {
  const respond = ({ headers, socket }) => ({ body: [headers.host, socket.servername] });
  const { port, sockets } = await openServer(respond, { tls: identity("server") });
  const origin = `https://mcp.test:${port}`;
  const changes = [];
  const destination = { url: origin, address: "127.0.0.1", tls: { ca: pem("ca.crt") } };
  const dispatcher = createDispatcher(destination, { onSockets: (change) => changes.push(change) });
  onTestFinished(() => dispatcher.destroy());
  const { body } = await dispatcher.request({ origin, path: "/", method: "GET" });
  expect(await body.json()).toEqual([`mcp.test:${port}`, "mcp.test"]);
  expect(changes).toEqual([1]);
  sockets[0].destroy();
  await expect.poll(() => changes).toEqual([1, -1]);
});
