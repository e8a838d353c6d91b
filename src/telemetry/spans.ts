import type * as Otel from "@opentelemetry/api";
import type { Call } from "../core/call.js";
import { canonicalJson } from "../core/digest.js";
import type { Handler, Layer } from "../core/handler.js";
import { asString } from "../core/json.js";
import type { Outcome } from "../core/outcome.js";
import { type CallReport, CRASHED } from "../core/report.js";
import type { TraceContext } from "../core/trace.js";
import { childOf } from "./ids.js";
import { type Ending, endingAttributes, originAttributes } from "./span-attributes.js";

export interface CallSpan {
  readonly context: TraceContext;
  /** With this span as the active one, so that what the application traces inside a layer or a tool is its child. */
  run(handler: Handler, call: Call): Promise<Outcome>;
  end(report: CallReport): void;
}

/** Records calls and attempts as OpenTelemetry spans. */
export class Spans {
  readonly #api: typeof Otel;
  readonly #tracer: Otel.Tracer;
  /** An attempt finds its call's span here, since without the application's SDK no span is ever active. */
  readonly #ofCalls = new WeakMap<TraceContext, Otel.Span>();
  /** Sends the spans that are left. */
  readonly close: () => Promise<void>;

  constructor(api: typeof Otel, tracer: Otel.Tracer, close: () => Promise<void>) {
    this.#api = api;
    this.#tracer = tracer;
    this.close = close;
  }

  /** A call that names no parent joins the application's active span. One that does is linked to it. */
  startCall(call: Call, parent: TraceContext | undefined): CallSpan {
    const { context, trace, SpanKind } = this.#api;
    const active = context.active();
    const ambient = parent && trace.getSpanContext(active);
    const span = this.#tracer.startSpan(
      call.method,
      {
        kind: call.origin?.transport ? SpanKind.SERVER : SpanKind.INTERNAL,
        attributes: originAttributes(call),
        links: ambient ? [{ context: ambient }] : [],
      },
      parent ? trace.setSpanContext(active, this.#remote(parent, asString(call.meta.tracestate))) : active,
    );
    const own = this.#contextOf(span, parent);
    this.#ofCalls.set(own, span);
    return {
      context: own,
      run: (handler, traced) => this.#within(span, () => handler(traced)),
      end: (report) => this.#end(span, report),
    };
  }

  /** Goes around each attempt at a provider. */
  readonly attempts: Layer = (inner) => async (call) => {
    const { context, trace, SpanKind } = this.#api;
    const { method, name, provider } = call;
    const parent = call.trace && this.#ofCalls.get(call.trace);
    const span = this.#tracer.startSpan(
      method,
      { kind: SpanKind.CLIENT, attributes: { "capmesh.provider": provider?.replica.id } },
      parent ? trace.setSpan(context.active(), parent) : context.active(),
    );
    const tracestate = span.spanContext().traceState?.serialize();
    const meta = tracestate ? { ...call.meta, tracestate } : call.meta;
    let outcome: Outcome = CRASHED;
    try {
      outcome = await this.#within(span, () => inner({ ...call, meta, trace: this.#contextOf(span, call.trace) }));
      return outcome;
    } finally {
      span.setAttribute("capmesh.delivery", outcome.kind === "fault" ? outcome.delivery : "answered");
      const output = outcome.kind === "result" && span.isRecording() ? canonicalJson(outcome.result) : "";
      const tool = method === "tools/call" ? name : undefined;
      const prompt = method === "prompts/get" ? name : undefined;
      this.#end(span, { call, outcome, tool, prompt, sizeBytes: Buffer.byteLength(output) });
    }
  };

  #within(span: Otel.Span, work: () => Promise<Outcome>): Promise<Outcome> {
    const { context, trace } = this.#api;
    return context.with(trace.setSpan(context.active(), span), work);
  }

  #remote({ traceId, spanId, flags }: TraceContext, state: string | undefined): Otel.SpanContext {
    const traceState = state === undefined ? undefined : this.#api.createTraceState(state);
    return { traceId, spanId, traceFlags: Number.parseInt(flags, 16), traceState, isRemote: true };
  }

  #contextOf(span: Otel.Span, parent: TraceContext | undefined): TraceContext {
    const own = span.spanContext();
    // An application that has turned its SDK off gives spans with no ids, or with their parent's.
    if (!this.#api.isSpanContextValid(own) || own.spanId === parent?.spanId) return childOf(parent);
    return { traceId: own.traceId, spanId: own.spanId, flags: own.traceFlags.toString(16).padStart(2, "0") };
  }

  #end(span: Otel.Span, ending: Ending): void {
    const { call, outcome, tool, prompt } = ending;
    const attributes = endingAttributes(ending);
    const target = tool ?? prompt;
    if (target !== undefined) span.updateName(`${call.method} ${target}`);
    if (attributes["error.type"] !== undefined) {
      const message = outcome.kind === "fault" ? outcome.error?.message : undefined;
      span.setStatus({ code: this.#api.SpanStatusCode.ERROR, message });
    }
    span.setAttributes(attributes).end();
  }
}
