import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { chunkSizes, chunksOf, lineText, SEEDED } from "../../../test/fixtures/chunks.js";
import { readBody } from "./body-reader.js";

const COMPRESS = { identity: (bytes) => bytes, gzip: gzipSync, deflate: deflateSync, br: brotliCompressSync };
const encodings = fc.constantFrom(...Object.keys(COMPRESS));
const limits = fc.integer({ min: 1, max: 300 });

/** All that the reader reports, up to a turn after its last word. */
async function read(type, encoding, chunks, maxBytes) {
  const reports = [];
  await new Promise((resolve) => {
    const last = (word) => () => resolve(reports.push(word));
    const reader = readBody({ "content-type": type, "content-encoding": encoding }, maxBytes, {
      event: ({ id, data }) => reports.push({ id, data }),
      retry: (delayMs) => reports.push(delayMs),
      end: last("end"),
      tooLarge: last("too large"),
      corrupt: last("corrupt"),
    });
    for (const chunk of chunks) reader.write(chunk);
    reader.end();
  });
  return reports;
}

const events = fc.record({
  id: fc.option(fc.nat().map(String), { nil: undefined }),
  lines: fc.array(lineText(40), { minLength: 1, maxLength: 3 }),
  comment: fc.option(lineText(20)),
});

const streams = fc.record({
  events: fc.array(events),
  newline: fc.constantFrom("\n", "\r\n", "\r"),
  bom: fc.constantFrom("", "\uFEFF"),
});

function textOf({ events, newline, bom }) {
  const lines = events.flatMap(({ id, lines, comment }) => [
    ...(comment === null ? [] : [`:${comment}`]),
    ...(id === undefined ? [] : [`id: ${id}`]),
    ...lines.map((line) => `data: ${line}`),
    "",
  ]);
  return bom + lines.map((line) => line + newline).join("");
}

test("however a stream's bytes are cut, its events come exactly, up to the first that is over the limit", async () => {
  const property = async (stream, encoding, sizes, maxBytes) => {
    const sent = stream.events.map(({ id, lines }) => ({ id, data: lines.join("\n") }));
    const oversized = sent.findIndex(({ data }) => Buffer.byteLength(data) > maxBytes);
    const chunks = chunksOf(COMPRESS[encoding](Buffer.from(textOf(stream))), sizes);

    expect(await read("text/event-stream", encoding, chunks, maxBytes)).toEqual(
      oversized < 0 ? [...sent, "end"] : [...sent.slice(0, oversized), "too large"],
    );
  };
  await fc.assert(fc.asyncProperty(streams, encodings, chunkSizes, limits, property), SEEDED);
});

test("however a plain body's bytes are cut, it comes whole or is refused once", async () => {
  const property = async (data, encoding, sizes, maxBytes) => {
    const chunks = chunksOf(COMPRESS[encoding](Buffer.from(data)), sizes);
    const whole = data === "" ? ["end"] : [{ data }, "end"];

    expect(await read("application/json", encoding, chunks, maxBytes)).toEqual(
      Buffer.byteLength(data) > maxBytes ? ["too large"] : whole,
    );
  };
  await fc.assert(fc.asyncProperty(lineText(150), encodings, chunkSizes, limits, property), SEEDED);
});

test("an event that never ends is refused, however small it is when compressed", async () => {
  const chunks = [gzipSync(`data: ${"x".repeat(2 ** 20)}`)];

  expect(await read("text/event-stream", "gzip", chunks, 1000)).toEqual(["too large"]);
});

test("a compressed body that is cut short is corrupt, not complete", async () => {
  const chunks = [gzipSync('{"a":1}').subarray(0, -10)];

  expect(await read("application/json", "gzip", chunks, 1000)).toEqual(["corrupt"]);
});
