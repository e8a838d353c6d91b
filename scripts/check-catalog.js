// Serves every tool of a catalog to a real gateway over loopback, and accounts for each: it is listed under a valid,
// distinct alias with a validator that compiles, or it is set aside with a reason. Run `npm run build` first.
// A catalog has one line of JSON for each server: { "server": "name", "tools": [entries of tools/list] }.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { isDeepStrictEqual, parseArgs } from "node:util";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { LOCAL } from "../dist/core/caller.js";
import { startGateway } from "../dist/gateway/gateway.js";
import { loadSettings } from "../dist/mesh/config/load.js";
import { createLogger } from "../dist/mesh/logger.js";
import { validatorOf } from "../dist/schema/validator.js";
import { listingServer } from "../test/fixtures/listing-server.js";

const { positionals, values } = parseArgs({ allowPositionals: true, options: { repairs: { type: "boolean" } } });
if (positionals.length !== 1) {
  console.error("Usage: node scripts/check-catalog.js CATALOG.jsonl [--repairs]");
  process.exit(2);
}
const lines = readFileSync(positionals[0], "utf8").split("\n");
const catalog = lines.filter((line) => line.trim()).map((line) => JSON.parse(line));
const total = catalog.flatMap(({ tools }) => tools).length;

const upstream = listingServer((path) => catalog[path.slice(1)].tools).listen(0, "127.0.0.1");
await once(upstream, "listening");
const urlOf = (index) => `http://127.0.0.1:${upstream.address().port}/${index}`;
const settings = await loadSettings({
  servers: Object.fromEntries(catalog.map(({ server }, index) => [server, { url: urlOf(index) }])),
  defaults: { startTimeout: "2m" },
  listen: { port: 0 },
  state: "memory",
});
const logger = createLogger("error");
const { engine, url } = await startGateway(settings, { listen: settings.listen, stdio: false, logger });

const { capabilities } = engine.directory.current(LOCAL);
const aliases = capabilities.map(({ alias }) => alias);
const setAside = engine
  .status()
  .flatMap(({ name, replicas }) => replicas[0].setAside.map(({ tool, reason }) => `${name} ${tool}: ${reason}`));
const problems = capabilities.flatMap(problemOf);
const listed = capabilities.length - problems.length;
const repairs = capabilities.flatMap(repairOf);
if (listed + setAside.length !== total) problems.push(`${total - listed - setAside.length} tools are unaccounted for.`);
for (const mode of ["legacy", { pin: "2026-07-28" }]) problems.push(...(await refusalOf(mode)));

console.log(`${total} tools of ${catalog.length} servers: ${listed} listed, ${setAside.length} set aside.`);
console.log(`${repairs.length} of those listed have a repaired input schema.`);
for (const line of values.repairs ? repairs : []) console.log(`repaired: ${line}`);
for (const line of setAside) console.log(`set aside: ${line}`);
for (const line of problems) console.log(`FAIL: ${line}`);
process.exit(problems.length > 0 ? 1 : 0);

function problemOf({ name, alias, inputSchema, outputSchema = {} }) {
  if (!/^[A-Za-z0-9_-]{1,64}$/.test(alias)) return `${name} has the invalid alias ${alias}.`;
  if (aliases.indexOf(alias) !== aliases.lastIndexOf(alias)) return `${name} shares the alias ${alias}.`;
  const failure = validatorOf(inputSchema).failure ?? validatorOf(outputSchema).failure;
  return failure ? `${name} has a schema that does not compile: ${failure}` : [];
}

function repairOf({ name, namespace, inputSchema, providers }) {
  const { tools } = catalog.find(({ server }) => server === namespace);
  const original = tools.find((tool) => tool.name === providers[0].name).inputSchema;
  if (isDeepStrictEqual(original, inputSchema)) return [];
  return `${name}: ${JSON.stringify(original)} => ${JSON.stringify(inputSchema)}`;
}

async function refusalOf(mode) {
  const client = new Client({ name: "check-catalog", version: "1.0.0" }, { versionNegotiation: { mode } });
  const who = `The official client (${mode.pin ?? mode})`;
  try {
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    const { tools } = await client.listTools();
    return tools.length === aliases.length ? [] : [`${who} sees ${tools.length} of ${aliases.length} tools.`];
  } catch (error) {
    return [`${who} refuses the list: ${error.message}`];
  }
}
