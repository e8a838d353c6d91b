// The leanest proxy that the official SDK allows: its low-level server, which checks no arguments, and one kept client.
import { Server } from "@modelcontextprotocol/server";
import { connectSdkClient } from "../clients/sdk-connect.js";
import { IDENTITY } from "../setup.js";
import { listenWithSdk } from "./sdk-listen.js";

const client = await connectSdkClient();

await listenWithSdk(() => {
  const server = new Server(IDENTITY, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", () => client.listTools());
  server.setRequestHandler("tools/call", ({ params }) =>
    client.callTool({ name: params.name, arguments: params.arguments }),
  );
  return server;
});
