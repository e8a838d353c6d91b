import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

const KINDS = [undefined, "internal", "server", "client"];

/** An OTLP/HTTP collector on loopback, for the running test. Setting `status` makes it refuse. */
export async function openReceiver() {
  const receiver = { spans: [], requests: [], status: 200, url: "" };
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    const type = request.headers["content-type"];
    receiver.requests.push({ path: request.url, headers: request.headers });
    if (receiver.status === 200)
      receiver.spans.push(...spansOf(type === "application/json" ? JSON.parse(body) : decode(body, REQUEST)));
    response.writeHead(receiver.status).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return Object.assign(receiver, { url: `http://127.0.0.1:${server.address().port}` });
}

function spansOf({ resourceSpans }) {
  const objectOf = (pairs) => Object.fromEntries(pairs.map(({ key, value }) => [key, Object.values(value)[0]]));
  return resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...span,
        service: objectOf(resource.attributes)["service.name"],
        kind: KINDS[span.kind],
        attributes: objectOf(span.attributes ?? []),
      })),
  );
}

// The fields of OTLP's protobuf messages that the tests read, by number. A schema in brackets is a list.
const PAIR = { 1: ["key", "utf8"], 2: ["value", { 1: ["stringValue", "utf8"], 3: ["intValue"] }] };
const SPAN = {
  1: ["traceId", "hex"],
  2: ["spanId", "hex"],
  3: ["traceState", "utf8"],
  4: ["parentSpanId", "hex"],
  5: ["name", "utf8"],
  6: ["kind"],
  9: ["attributes", [PAIR]],
};
const RESOURCE_SPANS = {
  1: ["resource", { 1: ["attributes", [PAIR]] }],
  2: ["scopeSpans", [{ 2: ["spans", [SPAN]] }]],
};
const REQUEST = { 1: ["resourceSpans", [RESOURCE_SPANS]] };

function decode(bytes, schema) {
  if (typeof schema === "string") return bytes.toString(schema);
  let at = 0;
  const varint = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * varint());
  const take = (length) => {
    at += length;
    return bytes.subarray(at - length, at);
  };
  const readers = { 0: varint, 1: () => take(8), 2: () => take(varint()), 5: () => take(4) };
  const message = {};
  while (at < bytes.length) {
    const tag = varint();
    const value = readers[tag & 7]();
    const [name, type] = schema[tag >> 3] ?? [];
    if (Array.isArray(type)) message[name] = [...(message[name] ?? []), decode(value, type[0])];
    else if (name) message[name] = type ? decode(value, type) : value;
  }
  return message;
}
