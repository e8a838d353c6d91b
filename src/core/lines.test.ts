import { Writable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { chunkSizes, chunksOf, lineText, SEEDED } from "../../test/fixtures/chunks.js";
import { splitLines, writeLines } from "./lines.js";

function split(chunks, maxBytes) {
  const events = [];
  const write = splitLines(maxBytes, {
    line: (text) => events.push(text),
    oversized: (head, tail) => events.push({ head, tail }),
  });
  for (const chunk of chunks) write(chunk);
  return events;
}

test("however the bytes are cut, each line comes whole, or by its two ends if it is over the limit", () => {
  const property = (lines, unfinished, sizes, maxBytes) => {
    const edge = Math.min(256, maxBytes);
    const expected = lines.map((line) => {
      const bytes = Buffer.from(line);
      if (bytes.length <= maxBytes) return line;
      return { head: bytes.subarray(0, edge).toString(), tail: bytes.subarray(-edge).toString() };
    });
    const bytes = Buffer.from([...lines, unfinished].join("\n"));

    expect(split(chunksOf(bytes, sizes), maxBytes)).toEqual(expected);
    expect(split([bytes], maxBytes)).toEqual(expected);
  };
  const maxBytes = fc.integer({ min: 1, max: 800 });
  fc.assert(fc.property(fc.array(lineText(400)), lineText(20), chunkSizes, maxBytes, property), SEEDED);
});

test("a line of exactly the limit fits", () => {
  expect(split([Buffer.from("ab"), Buffer.from("c\nabcd\n")], 3)).toEqual(["abc", { head: "abc", tail: "bcd" }]);
});

test("the lines of one turn leave in one write", async () => {
  const writes = [];
  const writev = (chunks, done) => done(void writes.push(chunks.map(({ chunk }) => chunk).join("")));
  const write = writeLines(new Writable({ writev }));

  write("a");
  write("b");
  await new Promise(setImmediate);

  expect(writes).toEqual(["a\nb\n"]);
});
