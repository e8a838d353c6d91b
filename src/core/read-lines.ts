import type { Readable } from "node:stream";
import { splitLines } from "./lines.js";

/** Far more than any record takes. */
const MAX_LINE_BYTES = 16 * 2 ** 20;

/** A stream's whole lines, a chunk's at a time. One that lacks its line end counts only if `isFinished`. */
export async function* linesOf(stream: Readable, isFinished: boolean): AsyncIterable<string[]> {
  const lines: string[] = [];
  const split = splitLines(MAX_LINE_BYTES, { line: (line) => lines.push(line), oversized: (head) => lines.push(head) });
  for await (const chunk of stream) {
    split(chunk);
    yield lines.splice(0);
  }
  if (isFinished) split(Buffer.from("\n"));
  yield lines;
}
