import type { SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { Logger } from "../core/logger.js";
import { messageOf } from "../core/outcome.js";
import { IDENTITY } from "../core/version.js";
import { Spans } from "./spans.js";

const INSTALL =
  "npm install @opentelemetry/api @opentelemetry/sdk-trace-base @opentelemetry/resources " +
  "@opentelemetry/exporter-trace-otlp-proto @opentelemetry/exporter-trace-otlp-http";

/**
 * Spans go to the application's own OpenTelemetry SDK if it has registered one, or else where the standard OTEL_*
 * variables say. With neither, none of OpenTelemetry is loaded.
 */
export async function openSpans(serviceName: string, logger: Logger): Promise<Spans | undefined> {
  const { OTEL_SDK_DISABLED, OTEL_TRACES_EXPORTER, OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT } =
    process.env;
  const isRegistered = Boolean(Reflect.get(globalThis, Symbol.for("opentelemetry.js.api.1"))?.trace);
  const isAskedFor = OTEL_TRACES_EXPORTER
    ? OTEL_TRACES_EXPORTER !== "none"
    : OTEL_EXPORTER_OTLP_ENDPOINT || OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  if (!isRegistered && (!isAskedFor || OTEL_SDK_DISABLED?.toLowerCase() === "true")) return undefined;
  try {
    const api = await import("@opentelemetry/api");
    const provider = isRegistered ? undefined : await exportingProvider(serviceName, logger);
    const close = async () =>
      provider?.shutdown().catch((error) => logger.warn({}, `The last spans were not exported: ${messageOf(error)}`));
    return new Spans(api, (provider ?? api.trace).getTracer(IDENTITY.name, IDENTITY.version), close);
  } catch (error) {
    // These variables are often set for a whole cluster, so they must not keep the product from starting.
    const isMissing = (error as NodeJS.ErrnoException).code === "ERR_MODULE_NOT_FOUND";
    logger.warn({}, `No spans are exported. ${isMissing ? `That needs: ${INSTALL}` : messageOf(error)}`);
    return undefined;
  }
}

async function exportingProvider(serviceName: string, logger: Logger) {
  const {
    OTEL_TRACES_EXPORTER: kind = "otlp",
    OTEL_EXPORTER_OTLP_TRACES_PROTOCOL,
    OTEL_EXPORTER_OTLP_PROTOCOL,
  } = process.env;
  const protocol = OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || OTEL_EXPORTER_OTLP_PROTOCOL || "http/protobuf";
  if ((kind || "otlp") !== "otlp" || !["http/protobuf", "http/json"].includes(protocol)) {
    throw new Error("capmesh exports OTLP over http/protobuf or http/json.");
  }
  const [{ BasicTracerProvider, BatchSpanProcessor }, resources, { OTLPTraceExporter }] = await Promise.all([
    import("@opentelemetry/sdk-trace-base"),
    import("@opentelemetry/resources"),
    protocol === "http/json"
      ? import("@opentelemetry/exporter-trace-otlp-http")
      : import("@opentelemetry/exporter-trace-otlp-proto"),
  ]);
  const resource = resources
    .defaultResource()
    .merge(resources.resourceFromAttributes({ "service.name": serviceName }))
    .merge(resources.detectResources({ detectors: [resources.envDetector] }));
  const exporter = loggingOutages(new OTLPTraceExporter(), logger);
  return new BasicTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(exporter)] });
}

/** The SDK drops spans without a word, so a wrong endpoint would go unnoticed. */
function loggingOutages(exporter: SpanExporter, logger: Logger): SpanExporter {
  let isFailing = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        const { error } = result;
        if (error && !isFailing) logger.warn({}, `Spans are lost, since they cannot be exported: ${messageOf(error)}`);
        else if (!error && isFailing) logger.info({}, "Spans are exported again.");
        isFailing = error !== undefined;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
