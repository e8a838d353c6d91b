import { randomBytes } from "node:crypto";
import type { TraceContext } from "../core/trace.js";

let pool = "";
let used = 0;

/** Asking the system for each id would cost more than the rest of a call's tracing. */
function randomHex(length: number): string {
  if (used + length > pool.length) [pool, used] = [randomBytes(3072).toString("hex"), 0];
  used += length;
  return pool.slice(used - length, used);
}

/**
 * The place of a span that is not exported. A new trace is marked as sampled, since otherwise a server that follows
 * its parent's choice would record nothing.
 */
export function childOf(parent: TraceContext | undefined): TraceContext {
  return {
    traceId: parent?.traceId ?? randomHex(32),
    spanId: randomHex(16),
    flags: parent?.flags ?? "01",
    standIn: parent?.standIn ?? parent?.spanId,
  };
}
