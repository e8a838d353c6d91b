import { StringDecoder } from "node:string_decoder";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { ReceivedHeaders } from "../../wire/mcp/headers.js";

/** Room for the line that the parser is in the middle of, so that where a chunk ends does not decide what fits. */
const FIELD_CHARS = 1024;

export interface BodyEvents {
  /** One event of a stream. Any other body comes whole, as one event with only `data`. */
  event(event: EventSourceMessage): void;
  /** How long the server wants us to wait before we open its stream again. */
  retry(delayMs: number): void;
  end(): void;
  tooLarge(): void;
  corrupt(error: Error): void;
}

export interface BodyReader {
  write(chunk: Buffer): void;
  end(): void;
}

/** `maxBytes` bounds a whole body, or one event of a stream, after decompression. */
export function readBody(headers: ReceivedHeaders, maxBytes: number, events: BodyEvents): BodyReader {
  const reader = isEventStream(headers) ? readEvents(maxBytes, events) : readWhole(maxBytes, events);
  const encoding = headers["content-encoding"];
  if (encoding === undefined || encoding === "identity") return reader;
  const inflater = encoding === "br" ? createBrotliDecompress() : createUnzip();
  inflater.on("data", (chunk: Buffer) => reader.write(chunk) || inflater.destroy());
  inflater.on("end", () => reader.end());
  inflater.on("error", (error) => events.corrupt(error));
  return inflater;
}

export function isEventStream(headers: ReceivedHeaders): boolean {
  const type = headers["content-type"];
  return typeof type === "string" && type.startsWith("text/event-stream");
}

/** Its `write` returns false once the limit is passed. */
type BoundedReader = { write(chunk: Buffer): boolean; end(): void };

function readWhole(maxBytes: number, events: BodyEvents): BoundedReader {
  const chunks: Buffer[] = [];
  let length = 0;
  return {
    write(chunk) {
      if (length > maxBytes) return false;
      length += chunk.length;
      if (length <= maxBytes) chunks.push(chunk);
      else events.tooLarge();
      return length <= maxBytes;
    },
    end() {
      if (length > maxBytes) return;
      if (length > 0)
        events.event({ data: (chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)).toString() });
      events.end();
    },
  };
}

function readEvents(maxBytes: number, events: BodyEvents): BoundedReader {
  const decoder = new StringDecoder();
  let fits = true;
  let lastChar = "";
  const overflow = () => {
    if (fits) events.tooLarge();
    fits = false;
  };
  const parser = createParser({
    maxBufferSize: maxBytes + FIELD_CHARS,
    onEvent: (event) => (fits && Buffer.byteLength(event.data) <= maxBytes ? events.event(event) : overflow()),
    onRetry: (delayMs) => fits && events.retry(delayMs),
    onError: (error) => error.type === "max-buffer-size-exceeded" && overflow(),
  });
  return {
    write(chunk) {
      const text = decoder.write(chunk);
      if (!fits || text === "") return fits;
      parser.feed(lastChar === "" ? text.replace(/^\uFEFF/, "") : text);
      lastChar = text.slice(-1);
      return fits;
    },
    end() {
      // The parser holds back a final CR, in case an LF follows.
      if (fits && lastChar === "\r") parser.feed("\n");
      if (fits) events.end();
    },
  };
}
