import { randomUUID } from "node:crypto";
import {
  localhostHostValidation,
  localhostOriginValidation,
  NodeStreamableHTTPServerTransport,
  toNodeHandler,
} from "@modelcontextprotocol/node";
import { createMcpHandler, type McpServer, type Server } from "@modelcontextprotocol/server";
import { ownSetup } from "../setup.js";
import { listen } from "./listen.js";

type Factory = () => McpServer | Server;

/**
 * Serves with the official SDK on bare node:http, behind the guards that its README asks for. The body is handed over
 * parsed, as Express would, which spares the SDK a web stream.
 */
export async function listenWithSdk(factory: Factory): Promise<void> {
  const handle = ownSetup().era === "modern" ? toNodeHandler(createMcpHandler(factory)) : await keptSession(factory);
  const isHostAllowed = localhostHostValidation();
  const isOriginAllowed = localhostOriginValidation();
  listen((request, response, body) => {
    if (!isHostAllowed(request, response) || !isOriginAllowed(request, response)) return;
    void handle(request, response, JSON.parse(body.toString()));
  });
}

/** One server for the load's one session, which replies with plain JSON in place of a stream. */
async function keptSession(factory: Factory) {
  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, enableJsonResponse: true });
  await factory().connect(transport);
  return transport.handleRequest.bind(transport);
}
