import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { defineTool } from "../../src/server/index.js";
import { modernRequest } from "../support/clients.js";
import { openKit } from "../support/mesh.js";
import { freePort, startGateway } from "../support/processes.js";
import { callTool, scrape, startShop } from "./stage.js";

function check(input) {
  const { error, status, stdout, stderr } = spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
  if (error) throw new Error("This check needs Prometheus's promtool on the PATH.", { cause: error });
  return { status, output: stdout + stderr };
}

const ACCEPTED = { status: 0, output: "" };

test("promtool accepts /metrics of a gateway and of a kit server, idle and after calls", async () => {
  const shop = await startShop();
  const odd = await openKit({ name: 'odd "五" \\', tools: [defineTool({ name: "file.read", run: () => "" })] });
  const away = [await freePort(), await freePort()].map((port) => `http://127.0.0.1:${port}/mcp`);
  const gateway = await startGateway({
    servers: { shop: { url: shop.url }, odd: { url: odd.url }, away: { urls: away } },
  });
  const urls = [gateway.url, shop.url, odd.url];
  for (const url of urls) expect(check((await scrape(url)).text)).toEqual(ACCEPTED);

  for (const name of ["shop_order", "shop_refuse", "odd_file_read", "nothing"]) await callTool(gateway.url, name);
  await modernRequest(gateway.url, "prompts/get", { name: "shop_greet" });
  for (const url of urls) {
    const { text, sum } = await scrape(url);
    expect(sum("mcp_calls_total")).toBeGreaterThan(0);
    expect(check(text)).toEqual(ACCEPTED);
    expect(check(text.replaceAll("mcp_calls_total", "mcp_calls")).status).not.toBe(0);
  }
});
