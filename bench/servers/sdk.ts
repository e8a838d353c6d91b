import { McpServer } from "@modelcontextprotocol/server";
import { ECHO, echoResult } from "../echo.js";
import { IDENTITY } from "../setup.js";
import { echoInput } from "./echo-input.js";
import { listenWithSdk } from "./sdk-listen.js";

const { name, description, annotations } = ECHO;

await listenWithSdk(() => {
  const server = new McpServer(IDENTITY);
  server.registerTool(name, { description, annotations, inputSchema: echoInput }, echoResult);
  return server;
});
