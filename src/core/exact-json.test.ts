import fc from "fast-check";
import { expect, test } from "vitest";
import { ExactNumber, mapExactNumbers, parseJson, stringifyJson } from "./exact-json.js";
import { MAX_JSON_DEPTH } from "./limits.js";

const check = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 500 });

test.each([
  ["9007199254740991", 9007199254740991],
  ["9007199254740993", 9007199254740993n],
  ["-9007199254740993", -9007199254740993n],
  ["0.10000000000000001", 0.1],
  ["1.50000000000000000000", 1.5],
  ["0.000e999", 0],
  ["5e-324", Number.MIN_VALUE],
  ['"9007199254740993"', "9007199254740993"],
  ['"\\\\\\"9007199254740993"', '\\"9007199254740993'],
])("%s is read as a plain value", (text, value) => {
  expect(parseJson(`[${text}]`)).toStrictEqual([value]);
});

test.each(["9007199254740993.0", "9.007199254740993e15", "0.1234567890123456789", "1e999", "1e-999", "9".repeat(101)])(
  "%s fits neither a double nor a bigint, and is written as it was read",
  (text) => {
    expect(parseJson(text)).toStrictEqual(new ExactNumber(text));
    expect(stringifyJson(parseJson(`{"n":${text}}`))).toBe(`{"n":${text}}`);
  },
);

test("an ExactNumber is its digits in text, and the nearest double in arithmetic", () => {
  const number = new ExactNumber("0.50000000000000000000001");
  expect([`${number}`, number + 1]).toEqual(["0.50000000000000000000001", 1.5]);
});

test.each(["[x,9007199254740993]", "{9007199254740993:1}", "[09007199254740993]", '["open, 9007199254740993'])(
  "%s gets the built-in parser's own error",
  (text) => {
    const builtIn = Promise.resolve(text).then(JSON.parse);
    return builtIn.then(expect.unreachable, (error) => expect(() => parseJson(text)).toThrow(error));
  },
);

test("depth is bounded, and brackets in a string do not count", () => {
  const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
  expect(stringifyJson(parseJson(nested(MAX_JSON_DEPTH)))).toBe(nested(MAX_JSON_DEPTH));
  expect(() => parseJson(nested(MAX_JSON_DEPTH + 1))).toThrow(RangeError);
  expect(parseJson(`"${nested(1000)}"`)).toBe(nested(1000));
});

test("mapping copies only what holds an exact number", () => {
  const value = { plain: [1], big: [2n] };
  expect(mapExactNumbers(value, String)).toEqual({ plain: [1], big: ["2"] });
  expect(mapExactNumbers(value, String).plain).toBe(value.plain);
  expect(value.big).toEqual([2n]);
});

test("any JSON beside any big integer comes back as the same text", () => {
  check(fc.json(), fc.bigInt(), (json, integer) => {
    const text = `[${JSON.stringify(JSON.parse(json))},${integer}]`;
    expect(stringifyJson(parseJson(text))).toBe(text);
  });
});

test("a double is read as that double, in the form of JavaScript or of C", () => {
  check(fc.double({ noNaN: true, noDefaultInfinity: true }), (double) => {
    fc.pre(double !== 0);
    for (const text of [double.toExponential(), double.toExponential(16)]) expect(parseJson(text)).toBe(double);
  });
});

test("a decimal of more than 17 digits keeps them all", () => {
  check(fc.stringMatching(/^-?[1-9]\d{0,20}\.\d{16,40}[1-9](e-?\d{1,3})?$/), (text) => {
    expect(stringifyJson(parseJson(text))).toBe(text);
  });
});

test("text is JSON exactly when the built-in parser says so", () => {
  const piece = fc.constantFrom(...'[]{}:,"\\-.e0 ', "9007199254740993", "1e999", '"a"');
  const accepts = (parse, text) => {
    try {
      parse(text);
      return true;
    } catch {
      return false;
    }
  };
  check(fc.array(piece, { maxLength: 6 }), (pieces) => {
    const text = `[${pieces.join("")}]`;
    expect(accepts(parseJson, text)).toBe(accepts(JSON.parse, text));
  });
});
