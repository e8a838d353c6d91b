import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BasicTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, onTestFinished, test, vi } from "vitest";
import { ERAS, modernRequest, sdkClient } from "../support/clients.js";
import { tempFolder } from "../support/files.js";
import { openMesh, textOf } from "../support/mesh.js";
import { start, startGateway } from "../support/processes.js";
import { openReceiver } from "./otlp-receiver.js";
import { callTool, openClosedShop, script, startShop, stop } from "./stage.js";

const TRACE = "0af7651916cd43dd8448eb211c80319c";
const PARENT = `00-${TRACE}-b7ad6b7169203331-01`;

/** The spans below a parent, as nested lists of their labels. */
const treeOf = (spans, labelOf, parent = undefined) =>
  spans
    .filter(({ parentSpanId }) => parentSpanId === parent)
    .map((span) => [labelOf(span), ...treeOf(spans, labelOf, span.spanId)]);

function stubEnv(variables) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
}

test.for([
  { protocol: undefined, type: "application/x-protobuf", era: "modern" },
  { protocol: "http/json", type: "application/json", era: "legacy" },
])("one trace spans a $era client, a gateway and a kit server, as $type", async ({ protocol, type, era }) => {
  const receiver = await openReceiver();
  const env = {
    OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_HEADERS: "x-tenant=blue",
  };
  const [closed, shop] = await Promise.all([openClosedShop(), startShop(env)]);
  const servers = { closed: { url: closed.url, namespace: "shop" }, shop: { url: shop.url } };
  const gateway = await startGateway({ servers }, { env: { ...env, OTEL_SERVICE_NAME: "edge" } });

  const exporter = new OTLPTraceExporter({ url: `${receiver.url}/v1/traces` });
  const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  const own = provider.getTracer("client").startSpan("agent");
  const { traceId, spanId } = own.spanContext();
  const _meta = { traceparent: `00-${traceId}-${spanId}-01`, tracestate: "vendor=a" };
  const result = await (await sdkClient(gateway.url, era)).callTool({ name: "shop_meta", _meta });
  own.end();
  await stop(gateway);
  await Promise.all([stop(shop), provider.shutdown()]);

  const { spans, requests } = receiver;
  const labelOf = ({ name, kind, service }) => (name === "agent" ? name : `${service} ${kind} ${name}`);
  expect(treeOf(spans, labelOf)).toEqual([
    [
      "agent",
      [
        "edge server tools/call shop_meta",
        ["edge client tools/call meta"],
        ["edge client tools/call meta", ["shop server tools/call meta"]],
      ],
    ],
  ]);
  expect(spans.map((span) => span.traceId)).toEqual(Array(5).fill(traceId));
  expect(spans.filter(({ traceState }) => traceState === "vendor=a")).toHaveLength(4);

  const size = Buffer.byteLength(JSON.stringify({ content: result.content }));
  const [failed, answered, call] = spans.filter(({ service }) => service === "edge").map((span) => span.attributes);
  const common = { "mcp.method.name": "tools/call", "gen_ai.operation.name": "execute_tool" };
  expect(failed).toMatchObject({
    "capmesh.provider": "closed",
    "capmesh.delivery": "unsent",
    "error.type": "unavailable",
  });
  expect(answered).toEqual({
    ...common,
    "gen_ai.tool.name": "meta",
    "capmesh.provider": "shop",
    "capmesh.delivery": "answered",
    "capmesh.response.size_bytes": size,
  });
  expect(call).toEqual({
    ...common,
    "gen_ai.tool.name": "shop_meta",
    "client.address": "127.0.0.1",
    "network.transport": "tcp",
    "network.protocol.name": "http",
    "enduser.id": "local",
    "mcp.session.id": era === "legacy" ? expect.any(String) : undefined,
    "capmesh.response.size_bytes": size,
  });
  const ours = requests.filter(({ headers }) => headers["x-tenant"] === "blue");
  expect(new Set(ours.map(({ path, headers }) => `${path} ${headers["content-type"]}`))).toEqual(
    new Set([`/v1/traces ${type}`]),
  );
});

test("spans name prompts and failures as the conventions ask, and no name is a caller's invention", async () => {
  const [receiver, shop] = await Promise.all([openReceiver(), startShop()]);
  stubEnv({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" });
  const mesh = await openMesh({ servers: { shop: { url: shop.url } } });
  await mesh.getPrompt("shop_greet");
  await mesh.call("shop_refuse", { card: "secret" });
  await expect(mesh.getPrompt("shop_sulk")).rejects.toThrow();
  await expect(mesh.readResource("db://me:secret@host/x")).rejects.toThrow();
  await expect(mesh.call("invented")).rejects.toThrow();
  await expect(mesh.getPrompt("invented")).rejects.toThrow();
  await mesh.close();

  const calls = receiver.spans.filter(({ kind }) => kind === "internal");
  expect(calls.map(({ name, attributes, status }) => [name, attributes["error.type"], status.code])).toEqual([
    ["prompts/get shop_greet", undefined, 0],
    ["tools/call shop_refuse", "tool_error", 2],
    ["prompts/get shop_sulk", "-32050", 2],
    ["resources/read", "not_found", 2],
    ["tools/call", "not_found", 2],
    ["prompts/get", "not_found", 2],
  ]);
  expect(calls[2]).toMatchObject({
    status: { message: "Not today" },
    attributes: { "gen_ai.prompt.name": "shop_sulk", "rpc.response.status_code": "-32050" },
  });
  expect(calls[3].attributes["mcp.resource.uri"]).toBe("db://***@host/x");
  expect(JSON.stringify(receiver.spans)).not.toMatch(/secret|invented/);
});

test("with no exporter, trace context still goes upstream", async () => {
  const shop = await startShop();
  const gateway = await startGateway({ servers: { shop: { url: shop.url } } });
  const context = { traceparent: PARENT, tracestate: "vendor=a", baggage: "team=blue" };
  for (const era of ERAS) {
    const inMeta = await (await sdkClient(gateway.url, era)).callTool({ name: "shop_meta", _meta: context });
    const inHeaders = await (await sdkClient(gateway.url, era, { headers: context })).callTool({ name: "shop_meta" });
    // The parent stays the client's span, since the gateway's own reaches no collector.
    expect([inMeta, inHeaders].map((result) => JSON.parse(textOf(result)))).toEqual([context, context]);
  }
  for (const traceparent of [undefined, "nonsense", `${PARENT}-more`, `00-${TRACE}-${"0".repeat(16)}-01`]) {
    const { result } = await callTool(gateway.url, "shop_meta", { _meta: { traceparent } });
    expect(JSON.parse(textOf(result)).traceparent).toMatch(new RegExp(`^00-(?!${TRACE})\\w{32}-\\w{16}-01$`));
  }
  const { error } = await modernRequest(gateway.url, "prompts/get", { name: "shop_greet", _meta: { traceparent: 7 } });
  expect(error).toBeUndefined();
});

test("the library and the kit use the application's own SDK, and a tool's spans are inside its call", async () => {
  const receiver = await openReceiver();
  const app = start(script("traced-app.js", tempFolder()), { env: { OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url } });
  expect(await app.exited, app.stderr).toBe(0);
  const spans = JSON.parse(app.stdout);
  expect(treeOf(spans, ({ name }) => name)).toEqual([
    ["agent", ["tools/call shop_order", ["tools/call order", ["tools/call order", ["query"]]]]],
    ["afterwards"],
  ]);
  expect(spans.find(({ name }) => name.endsWith("shop_order")).attributes["gen_ai.conversation.id"]).toBe("chat-1");
  expect(receiver.requests).toEqual([]);
});

test.for([
  [{ OTEL_SDK_DISABLED: "true" }, "01", []],
  [{ OTEL_TRACES_EXPORTER: "none" }, "01", []],
  [{ OTEL_TRACES_SAMPLER: "always_off" }, "00", []],
  [{ OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, "01", [expect.stringMatching(/No spans .* http\/protobuf/)]],
])("%j exports nothing, and calls go on", async ([variables, flags, warnings]) => {
  const [receiver, shop] = await Promise.all([openReceiver(), startShop()]);
  stubEnv({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, ...variables });
  const mesh = await openMesh({ servers: { shop: { url: shop.url } } });
  const result = await mesh.call("shop_meta", {}, { meta: { traceparent: PARENT } });
  await mesh.close();
  expect(JSON.parse(textOf(result)).traceparent).toMatch(new RegExp(`^00-${TRACE}-\\w{16}-${flags}$`));
  expect(receiver.requests).toEqual([]);
  expect(mesh.logs.map(({ message }) => message)).toEqual(warnings);
});

test("a collector that refuses spans is logged once, and so is its return", async () => {
  const receiver = Object.assign(await openReceiver(), { status: 403 });
  stubEnv({ OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url, OTEL_BSP_MAX_EXPORT_BATCH_SIZE: "1" });
  const mesh = await openMesh({ servers: {} });
  for (const count of [1, 2, 3]) {
    if (count === 3) receiver.status = 200;
    await expect(mesh.call("any")).rejects.toMatchObject({ code: "not_found" });
    await expect.poll(() => receiver.requests.length).toBe(count);
  }
  await expect
    .poll(() => mesh.logs.map(({ message }) => message))
    .toEqual([expect.stringContaining("Spans are lost"), "Spans are exported again."]);
});
