import type { FastifyInstance, FastifyRequest } from "fastify";
import { filterOf } from "../audit/filter-options.js";
import { queryAudit } from "../audit/query.js";
import type { TokenCheck } from "../auth/operator-token.js";
import { LOCAL } from "../core/caller.js";
import { ConfigError, MeshError } from "../core/errors.js";
import { parseJson, stringifyJson } from "../core/exact-json.js";
import { asString, EMPTY, isObject, type JsonObject } from "../core/json.js";
import { needsToken } from "../listener/operations.js";
import type { Engine } from "../mesh/engine.js";

const DECISIONS = ["approve", "reject", "settle", "release"] as const;

/** The operator's API. Every path needs the admin token, on loopback too. */
export function serveAdmin(app: FastifyInstance, engine: Engine, isAdmin: TokenCheck): void {
  const { review } = engine.controls;
  const routes = async (admin: FastifyInstance) => {
    admin.addHook("onRequest", needsToken("admin", isAdmin));
    // A person approves the exact arguments, with every digit.
    admin.setReplySerializer((payload) => stringifyJson(payload));
    admin.setErrorHandler((error, _request, reply) => {
      if (!(error instanceof MeshError || error instanceof ConfigError)) throw error;
      return reply.code(error instanceof MeshError ? 404 : 400).send({ error: error.message });
    });

    admin.get("/status", () => ({ servers: engine.status() }));
    admin.post("/mcp/refresh", async () => {
      await engine.refresh(LOCAL);
      return { capabilities: engine.directory.current(LOCAL).capabilities.length, servers: engine.status() };
    });
    admin.get("/review", () => review.list());
    for (const decision of DECISIONS) {
      admin.post<{ Params: { id: string } }>(`/review/:id/${decision}`, (request) => {
        const { by, result } = bodyOf(request);
        if (result !== undefined && !isObject(result)) throw new ConfigError("`result` must be a JSON object.");
        const who = asString(by) ? `admin (${by})` : "admin";
        return review[decision](request.params.id, who, result);
      });
    }
    admin.get<{ Querystring: Record<string, string> }>("/audit", ({ query }) =>
      queryAudit(engine.runtime.store.audit, filterOf(query, engine.runtime.clock.now())),
    );
  };
  app.register(routes, { prefix: "/admin" });
}

function bodyOf({ body }: FastifyRequest): Readonly<JsonObject> {
  const text = String(body ?? "").trim();
  try {
    const value = text === "" ? EMPTY : parseJson(text);
    if (isObject(value)) return value;
  } catch {
    // The message below covers it.
  }
  throw new ConfigError("The body must be a JSON object, or empty.");
}
