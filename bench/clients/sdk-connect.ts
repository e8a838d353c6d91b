import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { IDENTITY, ownSetup, ownTarget, REVISIONS } from "../setup.js";

/** The official client, connected to this program's target. It has listed the tools, as any application does. */
export async function connectSdkClient(): Promise<Client> {
  const target = ownTarget();
  const mode = ownSetup().era === "modern" ? { pin: REVISIONS.modern } : "legacy";
  const client = new Client(IDENTITY, { versionNegotiation: { mode } });
  await client.connect(
    "url" in target ? new StreamableHTTPClientTransport(new URL(target.url)) : new StdioClientTransport(target),
  );
  await client.listTools();
  return client;
}
