import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { deferred } from "../src/core/deferred.js";
import { modernRequest } from "./support/clients.js";
import { fixture, writeConfig } from "./support/files.js";
import { openKit, textOf } from "./support/mesh.js";
import { CLI, freePort, start, startGateway } from "./support/processes.js";

const statusOf = (url) =>
  fetch(url).then(
    ({ status }) => status,
    () => "unreachable",
  );

test("during the start /healthz is up and /readyz is not, and a request waits", async () => {
  const silent = createServer(() => {}).listen(0, "127.0.0.1");
  await once(silent, "listening");
  const endSilence = () => silent.close().closeAllConnections();
  onTestFinished(endSilence);
  const slow = { url: `http://127.0.0.1:${silent.address().port}/mcp`, startTimeout: "1m" };
  const file = writeConfig({ servers: { slow, kit: fixture("kit-server.js") } });
  const port = await freePort();
  const origin = `http://127.0.0.1:${port}`;
  start({ command: process.execPath, args: [CLI, "serve", "--config", file, "--port", `${port}`] });

  await expect.poll(() => statusOf(`${origin}/healthz`)).toBe(200);
  const calling = modernRequest(`${origin}/mcp`, "tools/call", { name: "kit_seen" });
  expect(await statusOf(`${origin}/readyz`)).toBe(503);
  endSilence();
  expect((await calling).result.structuredContent).toMatchObject({ runs: 0 });
  expect(await statusOf(`${origin}/readyz`)).toBe(200);
});

test("on SIGTERM the gateway takes no new client, finishes its calls and ends its children", async () => {
  const [started, finished] = [deferred(), deferred()];
  const run = () => {
    started.resolve();
    return finished.promise;
  };
  const { url } = await openKit({ tools: [{ name: "slow", run }] });
  const gateway = await startGateway({ servers: { kit: { url }, child: fixture("kit-server.js") } });
  const call = async (name) => (await modernRequest(gateway.url, "tools/call", { name })).result;
  const { pid } = (await call("child_seen")).structuredContent;
  const calling = call("kit_slow");
  await started.promise;

  gateway.child.kill("SIGTERM");
  await expect.poll(() => statusOf(new URL("/healthz", gateway.url))).toBe("unreachable");
  finished.resolve("finished");

  expect(textOf(await calling)).toBe("finished");
  expect(await gateway.exited).toBe(0);
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});
