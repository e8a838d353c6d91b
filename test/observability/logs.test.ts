import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort, startGateway } from "../support/processes.js";
import { bearer, callTool, get, startShop, stop } from "./stage.js";

const linesOf = ({ stderr }) =>
  stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("a gateway logs JSON lines with no key, token, header value or URL credential", async () => {
  const parrot = createServer(({ url, headers }, response) => {
    const error = { code: -32000, message: `${url} ${headers.authorization} ${headers["x-tenant-pass"]}` };
    response.writeHead(400, { "content-type": "application/json" });
    response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error }));
  }).listen(0, "127.0.0.1");
  await once(parrot, "listening");
  onTestFinished(() => parrot.close().closeAllConnections());
  const at = `127.0.0.1:${parrot.address().port}`;
  const blurt = "console.error(process.env.API_KEY, process.argv[1]); process.exit(1)";
  const servers = {
    written: { url: `http://${at}/mcp?api_key=secret-query`, headers: { Authorization: "Bearer secret-header" } },
    variable: { url: `http://${at}/mcp`, headers: { "X-Tenant-Pass": "${PASS}" } },
    basic: { url: `http://me:secret-password@${at}/mcp` },
    away: { url: `http://me:secret-password@127.0.0.1:${await freePort()}/mcp?token=secret-query` },
    child: {
      command: process.execPath,
      args: ["-e", blurt, "postgres://me:secret-argument@db/shop"],
      env: { API_KEY: "secret-environment" },
    },
  };
  const key = "secret-key-of-the-reporter-0123456789";
  const env = { CAPMESH_LOG: "debug", PASS: "secret-variable", CAPMESH_METRICS_TOKEN: "secret-metrics-token" };
  const gateway = await startGateway({ servers, callers: { reporter: { key, allow: ["*"] } } }, { env });
  await callTool(gateway.url, "basic_any", { headers: bearer(key), arguments: { card: "secret-card" } });
  await callTool(gateway.url, "basic_any", { headers: bearer("secret-wrong-key") });
  const metrics = await (await get(gateway.url, "/metrics", bearer(env.CAPMESH_METRICS_TOKEN))).text();
  await stop(gateway);

  for (const server of Object.keys(servers)) {
    const line = { level: "warn", time: expect.any(Number), name: "capmesh", server, msg: expect.any(String) };
    expect(linesOf(gateway)).toContainEqual(expect.objectContaining(line));
  }
  const output = gateway.stdout + gateway.stderr + metrics;
  expect(output).toContain("postgres://***@db/shop");
  expect(output).not.toContain("secret-");
  expect(output).not.toContain(btoa("me:secret-password"));
  expect(output).not.toContain(
    readFileSync(join(dirname(gateway.file), ".capmesh/admin-token.capmesh"), "utf8").trim(),
  );
});

test("a tool's exception is logged with its stack and cause, and without the credentials that it carries", async () => {
  const shop = await startShop();
  const { result } = await callTool(shop.url, "crash");
  await stop(shop);
  const [{ reference, ...line }] = linesOf(shop);
  expect(result.content[0].text).toContain(reference);
  expect(line).toMatchObject({
    level: "error",
    tool: "crash",
    err: { code: "E_QUERY", stack: expect.stringMatching(/shop\.js.*postgres:\/\/\*\*\*@db\/shop refused/s) },
  });
  expect(shop.stderr).not.toContain("secret-");
});
