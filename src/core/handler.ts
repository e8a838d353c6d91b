import type { Call } from "./call.js";
import type { Outcome } from "./outcome.js";

/** A connection, a pool of providers, a local tool and the whole mesh are all Handlers. */
export type Handler = (call: Call) => Promise<Outcome>;

export type Layer = (inner: Handler) => Handler;

/** A call passes the layers in the order given, and then reaches `end`. */
export function stack(layers: readonly Layer[], end: Handler): Handler {
  return layers.reduceRight((inner, layer) => layer(inner), end);
}
