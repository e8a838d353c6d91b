/** A place in a W3C trace. */
export interface TraceContext {
  readonly traceId: string;
  readonly spanId: string;
  /** Two hex digits. */
  readonly flags: string;
  /** Where this span is not exported: its parent, which the next hop gets in its place, so that the trace has no gap. */
  readonly standIn?: string | undefined;
}

export function traceparentOf({ traceId, spanId, flags, standIn = spanId }: TraceContext): string {
  return `00-${traceId}-${standIn}-${flags}`;
}

/** Only a later version than 00 may have more fields. */
const TRACEPARENT = /^(?!ff|00.{54})[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:-|$)/;

/** Nothing for a malformed one, which the standard says to ignore. */
export function parseTraceparent(header: unknown): TraceContext | undefined {
  if (typeof header !== "string") return undefined;
  const parts = TRACEPARENT.exec(header);
  return parts ? { traceId: parts[1] as string, spanId: parts[2] as string, flags: parts[3] as string } : undefined;
}
