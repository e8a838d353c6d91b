import type { IncomingMessage } from "node:http";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type { Origin } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { type Gate, Refusal } from "../core/gate.js";
import { asArray, asString } from "../core/json.js";
import type { Service } from "../core/service.js";
import { errorText, INVALID_REQUEST } from "../wire/json-rpc.js";

const METADATA_PATH = "/.well-known/oauth-protected-resource";

/** A request that has been let in. */
export interface Admitted {
  readonly caller: Caller;
  readonly origin: Origin;
}

declare module "fastify" {
  interface FastifyRequest {
    admitted: Admitted | null;
  }
}

/** Returns the hook that finds a request's caller, or turns it away before its body is read. */
export function admission(app: FastifyInstance, service: Service) {
  app.decorateRequest("admitted", null);
  for (const path of [METADATA_PATH, `${METADATA_PATH}/mcp`]) {
    app.get(
      path,
      (request, reply) =>
        service.gate.metadata(endpointOf(request)) ??
        reply.code(404).send({ error: "No tokens of an issuer are taken here." }),
    );
  }

  return (request: FastifyRequest, reply: FastifyReply, done: () => void): void => {
    const { gate } = service;
    const origin = originOf(request.raw);
    const go = (caller: Caller | Refusal) => {
      if (caller instanceof Refusal) return turnAway(caller, gate, request, reply);
      request.admitted = { caller, origin };
      done();
    };
    const verdict = gate.admit(request.headers.authorization, origin);
    if (verdict instanceof Promise) void verdict.then(go);
    else go(verdict);
  };
}

function originOf({ headers, socket }: IncomingMessage): Origin {
  return {
    transport: "tcp",
    session: asString(headers["mcp-session-id"]),
    address: socket.remoteAddress,
    agent: headers["user-agent"],
  };
}

function endpointOf({ host }: FastifyRequest): string {
  return new URL("/mcp", URL.parse(`http://${host}`) ?? "http://localhost").href;
}

function turnAway(
  { status, message, isInvalid }: Refusal,
  gate: Gate,
  request: FastifyRequest,
  reply: FastifyReply,
): void {
  const metadata = gate.metadata(endpointOf(request));
  const resource = metadata?.resource;
  const scopes = asArray(metadata?.scopes_supported);
  const parameters = [
    resource ? `resource_metadata="${new URL(`${METADATA_PATH}/mcp`, resource).href}"` : 'realm="capmesh"',
    ...(scopes.length > 0 ? [`scope="${scopes.join(" ")}"`] : []),
    ...(isInvalid ? ['error="invalid_token"'] : status === 403 ? ['error="insufficient_scope"'] : []),
  ];
  if (status !== 503) reply.header("www-authenticate", `Bearer ${parameters.join(", ")}`);
  reply
    .code(status)
    .type("application/json")
    .send(errorText(null, { code: INVALID_REQUEST, message }));
}
