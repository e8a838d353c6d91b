import { expect, test } from "vitest";
import { ExactNumber } from "../../src/index.js";
import { openKit, openMesh, textOf } from "../support/mesh.js";

const text = (text) => ({ type: "text", text });
const resource = (text) => ({ type: "resource", resource: { uri: "note://1", text } });

/** What a tool that returns each of these gives through a mesh. */
async function through(normalize, ...returned) {
  const { url } = await openKit({ tools: [{ name: "scan", effect: "read", run: ({ at }) => returned[at] }] });
  const mesh = await openMesh({ servers: { s: { url } }, capabilities: { s_scan: { normalize } } });
  return Promise.all(returned.map((_, at) => mesh.call("s_scan", { at })));
}

const MESSY = " Cafe\u0301 \t\u00a0au lait \r\nnext\r";
const TIDY = "Caf\u00e9 au lait\nnext\n";

test("results are untouched by default", async () => {
  expect((await through(undefined, MESSY)).map(textOf)).toEqual([MESSY]);
});

test("`true` makes line ends, spaces and Unicode agree, in text and in embedded resources, but not in errors", async () => {
  const [result, error] = await through(
    true,
    { content: [text(MESSY), resource(MESSY)] },
    { isError: true, content: [text(MESSY)] },
  );
  expect(result.content).toMatchObject([text(TIDY), { resource: { text: TIDY } }]);
  expect(textOf(error)).toBe(MESSY);
});

test("`decimals` rounds data and the JSON text beside it, and keeps a big integer whole", async () => {
  const id = 12345678901234567890n;
  const [old, recent] = await through(
    { decimals: 2 },
    { id, scores: [0.949999, -0.001], note: "a  b" },
    { id, scores: [new ExactNumber("0.95000000000000000000001"), 0], note: "a  b" },
  );
  expect(recent).toEqual(old);
  expect(textOf(old)).toBe('{"id":12345678901234567890,"scores":[0.95,0],"note":"a  b"}');
});
