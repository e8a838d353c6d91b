import type { FastifyInstance } from "fastify";
import { LOCAL } from "../core/caller.js";
import type { Engine } from "../mesh/engine.js";
import type { AdminToken } from "./admin-token.js";

/** The operator's API. Every path needs the admin token, on loopback too. */
export function serveAdmin(app: FastifyInstance, engine: Engine, token: AdminToken): void {
  const routes = async (admin: FastifyInstance) => {
    admin.addHook("onRequest", async ({ headers }, reply) => {
      if (token.matches(/^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? "")) return;
      return reply
        .code(401)
        .header("www-authenticate", "Bearer")
        .send({ error: "This needs the admin token, as a Bearer token." });
    });
    admin.get("/status", () => ({ servers: engine.status() }));
    admin.post("/mcp/refresh", async () => {
      await engine.refresh(LOCAL);
      return { capabilities: engine.directory.current(LOCAL).capabilities.length, servers: engine.status() };
    });
  };
  app.register(routes, { prefix: "/admin" });
}
