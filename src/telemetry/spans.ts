import type * as Otel from "@opentelemetry/api";
import type { Call } from "../core/call.js";
import { canonicalJson } from "../core/digest.js";
import type { Layer } from "../core/handler.js";
import type { Outcome } from "../core/outcome.js";
import { type CallReport, statusOf } from "../core/report.js";
import type { TraceContext } from "../core/trace.js";
import { childOf } from "./ids.js";

export interface CallSpan {
  readonly context: TraceContext;
  end(report: CallReport): void;
}

/** Records calls and attempts as OpenTelemetry spans, in the terms of its conventions for MCP. */
export class Spans {
  readonly #api: typeof Otel;
  readonly #tracer: Otel.Tracer;
  /** Sends the spans that are left. */
  readonly close: () => Promise<void>;

  constructor(api: typeof Otel, tracer: Otel.Tracer, close: () => Promise<void>) {
    this.#api = api;
    this.#tracer = tracer;
    this.close = close;
  }

  /** A call in the library has no parent of its own, and joins the application's active span. */
  startCall(call: Call, parent: TraceContext | undefined): CallSpan {
    const { SERVER, INTERNAL } = this.#api.SpanKind;
    const span = this.#start(call.method, call.origin?.transport ? SERVER : INTERNAL, parent);
    return {
      context: this.#contextOf(span, parent),
      end: ({ tool, outcome, sizeBytes }) => {
        const { session, address, transport } = call.origin ?? {};
        span.setAttributes({
          "mcp.session.id": session,
          "client.address": address,
          "network.transport": transport,
          "enduser.id": call.caller.id,
        });
        this.#end(span, call, tool, outcome, sizeBytes);
      },
    };
  }

  /** Goes around each attempt at a provider. */
  readonly attempts: Layer = (inner) => async (call) => {
    const span = this.#start(call.method, this.#api.SpanKind.CLIENT, call.trace);
    const outcome = await inner({ ...call, trace: this.#contextOf(span, call.trace) });
    span.setAttributes({
      "capmesh.provider": call.provider?.replica.id,
      "capmesh.delivery": outcome.kind === "fault" ? outcome.delivery : "answered",
    });
    const sizeBytes =
      outcome.kind === "result" && span.isRecording() ? Buffer.byteLength(canonicalJson(outcome.result)) : 0;
    this.#end(span, call, call.method === "tools/call" ? call.name : undefined, outcome, sizeBytes);
    return outcome;
  };

  #start(name: string, kind: Otel.SpanKind, parent: TraceContext | undefined): Otel.Span {
    const { context, trace, ROOT_CONTEXT } = this.#api;
    const remote = parent && {
      ...parent,
      traceFlags: Number.parseInt(parent.flags, 16),
      isRemote: kind === this.#api.SpanKind.SERVER,
    };
    return this.#tracer.startSpan(
      name,
      { kind },
      remote ? trace.setSpanContext(ROOT_CONTEXT, remote) : context.active(),
    );
  }

  #contextOf(span: Otel.Span, parent: TraceContext | undefined): TraceContext {
    const own = span.spanContext();
    // An application that has turned its SDK off gives spans with no ids.
    if (!this.#api.isSpanContextValid(own)) return childOf(parent);
    return { traceId: own.traceId, spanId: own.spanId, flags: own.traceFlags.toString(16).padStart(2, "0") };
  }

  #end(span: Otel.Span, { method, name }: Call, tool: string | undefined, outcome: Outcome, sizeBytes: number): void {
    const hasFailed = outcome.kind === "fault" || statusOf(outcome) === "tool_error";
    if (tool !== undefined) span.updateName(`${method} ${tool}`);
    if (hasFailed) span.setStatus({ code: this.#api.SpanStatusCode.ERROR });
    span.setAttributes({
      "mcp.method.name": method,
      "gen_ai.operation.name": method === "tools/call" ? "execute_tool" : undefined,
      "gen_ai.tool.name": tool,
      "gen_ai.prompt.name": method === "prompts/get" ? name : undefined,
      "mcp.resource.uri": method.startsWith("resources/") ? name : undefined,
      "error.type": hasFailed ? statusOf(outcome) : undefined,
      "rpc.response.status_code": outcome.kind === "fault" ? outcome.error?.code.toString() : undefined,
      "capmesh.response.size_bytes": sizeBytes,
    });
    span.end();
  }
}
