// The command that the suite starts for each client scenario. It hands the scenario to mesh-client.js.
import { request } from "node:http";

const [player, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;

request(player, { method: "POST" }, (notes) => notes.pipe(process.stderr)).end(
  JSON.stringify({ scenario, context: JSON.parse(context), url }),
);
