// What the two eras share in turning a request into a Call.
import { type Call, createCall } from "../core/call.js";
import { asObject, asString, type JsonObject } from "../core/json.js";
import { type Notify, wantsLog } from "../core/messages.js";
import type { Service } from "../core/service.js";
import { notificationText, type Request } from "../wire/json-rpc.js";
import { LEDGER_KEY } from "../wire/mcp/protocol.js";
import { decodeRequest } from "../wire/mcp/request.js";
import type { Inbound } from "./inbound.js";

/** Everything is offered from the start, since a server that has it may join later. */
const FEATURES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

export function capabilitiesOf({ ledger }: Service): JsonObject {
  return { ...FEATURES, experimental: ledger === undefined ? undefined : { [LEDGER_KEY]: { id: ledger } } };
}

export const CALL_METHODS: ReadonlySet<string> = new Set([
  "tools/call",
  "prompts/get",
  "resources/read",
  "completion/complete",
]);

export type ClientFields = Pick<Call, "clientCapabilities" | "logLevel" | "ask" | "paramHeaders">;

/** The Call, or a sentence that says what is wrong with the request. */
export function callOf(request: Request, inbound: Inbound, client: ClientFields): Call | string {
  const body = decodeRequest(request);
  if (typeof body === "string") return body;
  return createCall({
    method: request.method,
    name: body.name,
    arguments: body.arguments,
    params: body.params,
    meta: withTraceHeaders(body.meta, inbound),
    key: body.key ?? headerKeyOf(inbound),
    ledger: body.ledger,
    caller: inbound.caller,
    origin: inbound.origin,
    cancellation: inbound.cancellation,
    clientCapabilities: client.clientCapabilities,
    logLevel: client.logLevel,
    ask: client.ask,
    paramHeaders: client.paramHeaders,
    notify: relayTo(inbound, asObject(request.params._meta).progressToken, client.logLevel),
  });
}

/** MCP carries trace context in `_meta`, but a client whose HTTP library is instrumented sends it in headers. */
function withTraceHeaders(meta: Readonly<JsonObject>, { headers }: Inbound): Readonly<JsonObject> {
  if (headers?.traceparent === undefined || meta.traceparent !== undefined) return meta;
  return { traceparent: headers.traceparent, tracestate: headers.tracestate, baggage: headers.baggage, ...meta };
}

/** The header's draft standard has the key in quotes; most clients send it bare. */
function headerKeyOf({ headers }: Inbound): string | undefined {
  return asString(headers?.["idempotency-key"])?.replace(/^"(.*)"$/, "$1");
}

/** Passes on what the client asked for, and progress under the client's own token. */
function relayTo(inbound: Inbound, progressToken: unknown, logLevel: string | undefined): Notify {
  return ({ method, params }) => {
    if (method === "notifications/progress" && progressToken !== undefined) {
      inbound.send(notificationText({ method, params: { ...params, progressToken } }));
    } else if (method === "notifications/message" && wantsLog(logLevel, params?.level)) {
      inbound.send(notificationText({ method, params }));
    }
  };
}
