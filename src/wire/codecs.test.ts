import fc from "fast-check";
import { expect, test } from "vitest";
import { createCall } from "../core/call.js";
import { parseJson } from "../core/exact-json.js";
import { FAULT_CODES, fault, NO_ATTEMPTS, resultOf } from "../core/outcome.js";
import { answerText, idAtEdges, notificationText, readMessage, requestText } from "./json-rpc.js";
import { decodeReply } from "./mcp/decode-reply.js";
import { encodeLegacyReply, encodeModernReply, stampOf } from "./mcp/encode-reply.js";
import { addRequestHeaders, decodeHeaderValue, encodeHeaderValue, headerMismatch } from "./mcp/headers.js";
import { decodeRequest, encodeRequest } from "./mcp/request.js";

const check = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 200 });

const text = fc.string({ unit: "grapheme" });
const json = fc.json({ maxDepth: 2 }).map((source) => parseJson(JSON.stringify(JSON.parse(source))));
const object = fc.dictionary(
  text.map((key) => `x${key}`),
  json,
  { maxKeys: 4 },
);
const id = fc.oneof(text, fc.integer(), fc.bigInt({ min: 2n ** 53n, max: 2n ** 70n }));
const era = fc.constantFrom("modern", "legacy");
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const stamp = stampOf({ name: "test" });

function overTheWire(outcome, era, method = "tools/call") {
  const call = createCall({ method });
  const answer = era === "modern" ? encodeModernReply(outcome, call, stamp) : encodeLegacyReply(outcome, call);
  return decodeReply(readMessage(answerText(1, answer)).answer);
}

test("a JSON-RPC message is read as it was written", () => {
  const error = fc.record({ code: fc.integer(), message: text, data: json });
  const answer = fc.oneof(fc.record({ result: object }), fc.record({ error }));
  check(id, text, object, answer, (id, method, params, answer) => {
    expect(readMessage(requestText(id, method, params))).toEqual({ kind: "request", id, method, params });
    expect(readMessage(notificationText({ method, params }))).toEqual({ kind: "notification", method, params });
    expect(readMessage(answerText(id, answer))).toEqual({ kind: "response", id, answer });
  });
});

test("a call survives the wire in either era, with headers that match its body", () => {
  const method = fc.constantFrom("tools/call", "prompts/get");
  const parts = {
    name: text,
    arguments: object,
    params: object,
    meta: object,
    key: optional(text),
    ledger: optional(text),
  };
  check(method, fc.record(parts), era, (method, body, era) => {
    const call = createCall({ method, ...body, target: { kind: "tool" } });
    const request = readMessage(requestText(1, method, encodeRequest(call, 1, era)));
    expect(decodeRequest(request)).toEqual(body);
    if (era === "legacy") return;
    const flat = [];
    addRequestHeaders(flat, call);
    const headers = Object.fromEntries(flat.flatMap((name, at) => (at % 2 ? [] : [[name, flat[at + 1]]])));
    expect(headerMismatch(headers, request)).toBeUndefined();
    expect(headerMismatch({ ...headers, "mcp-name": encodeHeaderValue(`${body.name}x`) }, request)).toContain(
      "Mcp-Name",
    );
  });
});

test("any text survives as a header value", () => {
  check(
    fc.oneof(
      text,
      text.map((inner) => `=?base64?${inner}?=`),
    ),
    (value) => {
      expect(encodeHeaderValue(value)).toMatch(/^(?! )[ -~]*(?<! )$/);
      expect(decodeHeaderValue(encodeHeaderValue(value))).toBe(value);
    },
  );
});

test("a result, a request for input and a task survive the wire", () => {
  check(object, object, text, era, (fields, meta, state, era) => {
    const result = resultOf({ ...fields, _meta: { ...meta, own: 1 } });
    expect(overTheWire(result, era)).toEqual(result);
    const input = {
      kind: "input",
      questions: { q: { method: "roots/list", params: fields } },
      state,
      attempts: NO_ATTEMPTS,
    };
    const task = { kind: "task", task: { ...fields, taskId: state }, attempts: NO_ATTEMPTS };
    for (const outcome of [input, task]) expect(overTheWire(outcome, "modern")).toEqual(outcome);
  });
});

test("a fault stays that fault at the next hop, less what is for the operator", () => {
  const delivery = fc.constantFrom("unsent", "unknown", "answered");
  const attempts = fc.array(fc.record({ provider: text, delivery, cause: text }), { maxLength: 3 });
  const details = fc.record({ delivery, attempts, retryAfterMs: optional(fc.nat()), ledger: optional(text) });
  const method = fc.constantFrom("tools/call", "resources/read", "prompts/get");
  check(fc.constantFrom(...FAULT_CODES), text, details, era, method, (code, message, details, era, method) => {
    const relayed = overTheWire(fault(code, message, { ...details, detail: "stderr" }), era, method);
    expect(relayed).toEqual(fault(code, message, { ...details, isRelayed: true }));
  });
});

test("whatever a server answers is some outcome", () => {
  const odd = fc.oneof(json, fc.constant({ toString: 1 }));
  const relayed = fc.record({
    code: fc.constant("timeout"),
    message: text,
    attempts: fc.array(fc.record({ provider: odd })),
  });
  const result = fc.record({
    resultType: fc.oneof(odd, fc.constantFrom("complete", "input_required", "task", undefined)),
    isError: fc.boolean(),
    inputRequests: odd,
    taskId: odd,
    _meta: fc.record({ "capmesh/fault": fc.oneof(odd, relayed) }),
  });
  check(result, (result) => {
    expect(["result", "input", "task", "fault"]).toContain(decodeReply({ result }).kind);
  });
});

test.each([
  ['{"jsonrpc":"2.0","id":7,"params":{"id":1', "}}", 7],
  ['{"method":"m","params":{"id":1,', '"},"jsonrpc":"2.0","id":"x"}', "x"],
  ['{"params":{"id":1,', '","id":2}}', null],
])("the id of an oversized message is taken only from its top level (%#)", (head, tail, id) => {
  expect(idAtEdges(head, tail)).toBe(id);
});
