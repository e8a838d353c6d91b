import type { AddressInfo } from "node:net";
import bytes from "bytes";
import Fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { within } from "../core/clock.js";
import { ConfigError } from "../core/errors.js";
import { messageOf } from "../core/outcome.js";
import { INVALID_REQUEST, PARSE_ERROR } from "../wire/json-rpc.js";
import { type Admitted, admission } from "./admission.js";
import { hostGuard, refuseToExpose } from "./host-guard.js";
import { HttpReply } from "./http-reply.js";
import { type Reply, refusal } from "./inbound.js";
import { internalError, type Listener, type ListenerOptions } from "./listener.js";
import { McpEndpoint } from "./mcp-endpoint.js";
import { type Operations, serveOperations } from "./operations.js";

/** How long a client has to send a whole request. */
const REQUEST_MS = 60_000;
/** How long the last replies have to reach clients that are slow to read. */
const FLUSH_MS = 2000;

const utf8 = new TextDecoder("utf-8", { fatal: true });

export interface HttpListenerOptions extends ListenerOptions {
  readonly operations: Operations;
  /** Adds routes beside MCP's. They are behind the same Host and Origin checks, and get a body as a Buffer. */
  routes?(app: FastifyInstance): void;
}

export async function listenOnHttp(options: HttpListenerOptions): Promise<Listener> {
  const { host, port, maxBodyBytes } = options.listen;
  if (options.service.gate.isOpen) refuseToExpose(options.listen);
  const mcp = new McpEndpoint(options);
  const refuse = hostGuard(options.listen);
  const app = Fastify({
    bodyLimit: maxBodyBytes,
    requestTimeout: REQUEST_MS,
    return503OnClosing: false,
    routerOptions: { ignoreTrailingSlash: true },
  });

  app.removeAllContentTypeParsers();
  // Fastify parses the Content-Type anew for each request that only "*" matches.
  for (const type of ["application/json", "*"])
    app.addContentTypeParser(type, { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  app.addHook("onRequest", (request, reply, done) => {
    const message = refuse(request.raw);
    if (message === undefined) done();
    else send(reply, refusal(null, 403, { code: INVALID_REQUEST, message }));
  });
  app.setErrorHandler((error: FastifyError, _request, reply) => {
    // Closing on a client that is still sending would reset the connection before it has read why.
    reply.removeHeader("connection");
    send(reply, errorReply(error, options));
  });
  const admitted = { onRequest: admission(app, options.service) };
  app.setNotFoundHandler({ preValidation: admitted.onRequest }, (_request, reply) => {
    send(reply, refusal(null, 404, { code: INVALID_REQUEST, message: "Nothing is here. To use MCP, POST to /mcp" }));
  });

  const takeOver = (request: FastifyRequest, reply: FastifyReply) =>
    new HttpReply(request.raw, reply.hijack().raw, request.admitted as Admitted);
  app.post<{ Body: Buffer | undefined }>("/mcp", admitted, (request, reply) => {
    const body = utf8.decode(request.body);
    mcp.post(takeOver(request, reply), body);
  });
  app.get("/mcp", { ...admitted, exposeHeadRoute: false }, (request, reply) => mcp.get(takeOver(request, reply)));
  app.delete("/mcp", admitted, (request, reply) => mcp.delete(takeOver(request, reply)));
  serveOperations(app, options.operations);
  options.routes?.(app);

  try {
    await app.listen({ host, port });
  } catch (cause) {
    await mcp.close();
    const isTaken = (cause as NodeJS.ErrnoException).code === "EADDRINUSE";
    const reason = isTaken ? "another program has that port. Choose another" : messageOf(cause);
    throw new ConfigError(`Cannot listen on ${host}:${port}: ${reason}.`, { cause });
  }

  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}/mcp`,
    abandoned: new Promise(() => {}),
    async close() {
      const closed = app.close();
      await mcp.close();
      app.server.closeIdleConnections();
      await within(options.clock, FLUSH_MS, closed);
      app.server.closeAllConnections();
      await closed;
    },
  };
}

function errorReply(error: FastifyError, { listen, logger }: ListenerOptions): Reply {
  const { code, statusCode = 500 } = error;
  if (code === "ERR_ENCODING_INVALID_ENCODED_DATA")
    return refusal(null, 400, { code: PARSE_ERROR, message: "The body is not UTF-8" });
  if (statusCode >= 500) return internalError(null, error, logger);
  const message = statusCode === 413 ? `The body is over the limit of ${bytes(listen.maxBodyBytes)}` : error.message;
  return refusal(null, statusCode, { code: INVALID_REQUEST, message });
}

function send(reply: FastifyReply, { status, text }: Reply): void {
  reply.code(status).type("application/json").send(text);
}
