// An application with an OpenTelemetry SDK of its own, which runs a kit server and calls it. It prints its spans.
import { AsyncLocalStorage } from "node:async_hooks";
import { context, ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { createMesh } from "capmesh";
import { defineTool, serve } from "capmesh/server";

const storage = new AsyncLocalStorage();
context.setGlobalContextManager({
  active: () => storage.getStore() ?? ROOT_CONTEXT,
  with: (active, work, self, ...args) => storage.run(active, () => work.apply(self, args)),
});
const exporter = new InMemorySpanExporter();
trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
const tracer = trace.getTracer("app");

const order = defineTool({ name: "order", run: () => tracer.startSpan("query").end() });
const server = await serve({ name: "shop", tools: [order], port: 0, state: process.argv[2] });
const mesh = await createMesh({ servers: { shop: { url: server.url } }, state: "memory" });
await tracer.startActiveSpan("agent", async (span) => {
  await mesh.call("shop_order", {}, { session: "chat-1" });
  span.end();
});
await mesh.close();
await server.close();
// Closing must have left the application's SDK running.
tracer.startSpan("afterwards").end();

const spans = exporter.getFinishedSpans().map((span) => ({
  name: span.name,
  attributes: span.attributes,
  spanId: span.spanContext().spanId,
  parentSpanId: span.parentSpanContext?.spanId,
}));
console.log(JSON.stringify(spans));
