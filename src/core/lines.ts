import type { Writable } from "node:stream";

const NEWLINE = 0x0a;
/** How much of each end of an oversized line is kept. A message's id stands at one end or the other. */
const EDGE_BYTES = 256;

export interface LineEvents {
  line(text: string): void;
  /** A line was longer than the limit, and only its two ends were kept. */
  oversized(head: string, tail: string): void;
}

/**
 * Splits bytes into lines, in linear time and bounded memory, however the bytes are cut. `readline` has no limit on a
 * line, and also breaks at U+2028, which JSON allows inside a string.
 */
export function splitLines(maxBytes: number, events: LineEvents): (chunk: Buffer) => void {
  const edgeBytes = Math.min(EDGE_BYTES, maxBytes);
  let parts: Buffer[] = [];
  let length = 0;
  let head: string | undefined;

  const keep = (part: Buffer) => {
    parts.push(part);
    length += part.length;
    if (length <= maxBytes) return;
    const kept = Buffer.concat(parts);
    head ??= kept.toString("utf8", 0, edgeBytes);
    parts = [Buffer.from(kept.subarray(-edgeBytes))];
  };

  const finishKept = () => {
    const text = Buffer.concat(parts).toString();
    const oversizedHead = head;
    [parts, length, head] = [[], 0, undefined];
    if (oversizedHead === undefined) events.line(text);
    else events.oversized(oversizedHead, text);
  };

  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      if (length === 0 && end - start <= maxBytes) events.line(chunk.toString("utf8", start, end));
      else {
        keep(chunk.subarray(start, end));
        finishKept();
      }
      start = end + 1;
    }
    if (start < chunk.length) keep(chunk.subarray(start));
  };
}

/** Writes each text as a line. The lines of one turn of the event loop leave in one system call. */
export function writeLines(stream: Writable): (text: string) => void {
  const flush = () => stream.uncork();
  return (text) => {
    if (!stream.writable) return;
    if (stream.writableCorked === 0) {
      stream.cork();
      setImmediate(flush);
    }
    stream.write(`${text}\n`);
  };
}
