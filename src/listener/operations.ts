import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";

/** What a listener tells those who run it. */
export interface Operations {
  isReady(): boolean | Promise<boolean>;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  mayReadMetrics(authorization: string | undefined): boolean;
}

declare module "fastify" {
  interface FastifyRequest {
    arrivedAt: number | null;
  }
}

export function serveOperations(app: FastifyInstance, operations: Operations): void {
  timeReplies(app);
  app.get("/healthz", () => ({ status: "ok" }));
  app.get("/readyz", async (_request, reply) => {
    const isReady = await operations.isReady();
    return reply.code(isReady ? 200 : 503).send({ status: isReady ? "ready" : "not ready" });
  });
  app.get("/metrics", { onRequest: needsToken("metrics", operations.mayReadMetrics) }, async (_request, reply) =>
    reply.type("text/plain; version=0.0.4; charset=utf-8").send(await operations.metrics()),
  );
}

/** For all that Fastify sends, refusals included. The MCP endpoint writes its replies, and this header, by itself. */
function timeReplies(app: FastifyInstance): void {
  app.decorateRequest("arrivedAt", null);
  app.addHook("onRequest", (request, _reply, done) => {
    request.arrivedAt = performance.now();
    done();
  });
  app.addHook("onSend", ({ arrivedAt }, reply, _payload, done) => {
    if (arrivedAt !== null) reply.header("x-process-time", ((performance.now() - arrivedAt) / 1000).toFixed(6));
    done();
  });
}

export function needsToken(purpose: string, isValid: (authorization: string | undefined) => boolean) {
  return async ({ headers }: FastifyRequest, reply: FastifyReply) => {
    if (isValid(headers.authorization)) return;
    return reply
      .code(401)
      .header("www-authenticate", "Bearer")
      .send({ error: `This needs the ${purpose} token, as a Bearer token.` });
  };
}
