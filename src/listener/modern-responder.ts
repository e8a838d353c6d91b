import { isTaskMethod } from "../core/call.js";
import type { Cancellation } from "../core/cancellation.js";
import { stringifyJson } from "../core/exact-json.js";
import { asObject, asString, isObject, type JsonObject } from "../core/json.js";
import { knowsTasks, LOG_LEVELS, type RpcError, severityOf, TASKS_EXTENSION } from "../core/messages.js";
import { missingCapability } from "../core/outcome.js";
import type { Service } from "../core/service.js";
import { excerpt } from "../core/wording.js";
import { INVALID_PARAMS, METHOD_NOT_FOUND, type Request, resultText } from "../wire/json-rpc.js";
import { encodeModernReply, type Stamp, stampOf, UNCACHED } from "../wire/mcp/encode-reply.js";
import { headerMismatch, mirrorMismatch, paramHeadersOf, type ReceivedHeaders } from "../wire/mcp/headers.js";
import {
  CLIENT_CAPABILITIES_KEY,
  HEADER_MISMATCH,
  isModernError,
  LEGACY_VERSIONS,
  LOG_LEVEL_KEY,
  MODERN_VERSION,
  UNSUPPORTED_VERSION,
  VERSION_KEY,
} from "../wire/mcp/protocol.js";
import { CALL_METHODS, callOf, capabilitiesOf } from "./calls.js";
import { type Inbound, type Reply, refusal, replyOf } from "./inbound.js";
import { LIST_METHODS, listReplies } from "./list-replies.js";
import { listen } from "./listen-stream.js";

const SUPPORTED_VERSIONS = [MODERN_VERSION, ...LEGACY_VERSIONS];
const EXTENSIONS = { [TASKS_EXTENSION]: {} };

/** A request that claims to be modern in any way is held to the modern rules. */
export function isModern({ method, params }: Request, headers: ReceivedHeaders | undefined): boolean {
  if (asObject(params._meta)[VERSION_KEY] !== undefined || method === "server/discover") return true;
  const version = asString(headers?.["mcp-protocol-version"]);
  return version !== undefined && method !== "initialize" && !LEGACY_VERSIONS.includes(version);
}

/** Answers modern requests, each of which stands alone. */
export class ModernResponder {
  readonly #service: Service;
  readonly #closing: Cancellation;
  readonly #stamp: Stamp;
  readonly #listText = listReplies((list, entries) => this.#stamp({ [list]: entries, ...UNCACHED }));

  /** `closing` ends the listen streams. */
  constructor(service: Service, closing: Cancellation) {
    this.#service = service;
    this.#closing = closing;
    this.#stamp = stampOf(service.identity);
  }

  async respond(request: Request, inbound: Inbound): Promise<Reply> {
    const { id, method } = request;
    const { headers } = inbound;
    const meta = asObject(request.params._meta);
    const problem = envelopeProblem(request, meta, headers);
    if (problem) return refusal(id, 400, problem);
    if (!CALL_METHODS.has(method) && !isTaskMethod(method)) return this.#respondWithoutCall(request, inbound);

    const call = callOf(request, inbound, {
      clientCapabilities: meta[CLIENT_CAPABILITIES_KEY] as JsonObject,
      logLevel: meta[LOG_LEVEL_KEY] as string | undefined,
      ask: undefined,
      paramHeaders: headers && paramHeadersOf(headers),
    });
    if (typeof call === "string") return refusal(id, 200, { code: INVALID_PARAMS, message: call });
    if (headers && method === "tools/call") {
      const catalog = this.#service.catalog(call.caller);
      const mirrored = (catalog instanceof Promise ? await catalog : catalog).tool(call.name)?.mirrored;
      const message = mirrored?.length ? mirrorMismatch(headers, mirrored, call.arguments) : undefined;
      if (message) return refusal(id, 400, { code: HEADER_MISMATCH, message });
    }
    const lacksTasks = isTaskMethod(method) && !knowsTasks(call.clientCapabilities);
    const outcome = lacksTasks ? missingCapability({ extensions: EXTENSIONS }) : await this.#service.handle(call);
    const answer = encodeModernReply(outcome, call, this.#stamp);
    return replyOf(id, answer, outcome, isModernError(answer.error?.code) ? 400 : 200);
  }

  async #respondWithoutCall(request: Request, inbound: Inbound): Promise<Reply> {
    const { id, method } = request;
    const reply = (result: string) => ({ text: resultText(id, result), status: 200 });
    const list = LIST_METHODS.get(method);
    if (list) return reply(this.#listText(await this.#service.catalog(inbound.caller), list));
    if (method === "server/discover") {
      const instructions = (await this.#service.catalog(inbound.caller)).instructions();
      const capabilities = { ...capabilitiesOf(this.#service), extensions: EXTENSIONS };
      const result = { supportedVersions: SUPPORTED_VERSIONS, capabilities, instructions, ...UNCACHED };
      return reply(stringifyJson(this.#stamp(result)));
    }
    if (method === "subscriptions/listen") {
      const answer = await listen(this.#service, request, inbound, this.#closing);
      return answer.error ? refusal(id, 200, answer.error) : reply(stringifyJson(this.#stamp(answer.result)));
    }
    return refusal(id, 404, { code: METHOD_NOT_FOUND, message: `There is no method \`${excerpt(method)}\`` });
  }
}

function envelopeProblem(
  request: Request,
  meta: Readonly<JsonObject>,
  headers?: ReceivedHeaders,
): RpcError | undefined {
  const version = meta[VERSION_KEY];
  if (typeof version !== "string" || !isObject(meta[CLIENT_CAPABILITIES_KEY])) {
    const message = `A ${MODERN_VERSION} request needs \`${VERSION_KEY}\` and \`${CLIENT_CAPABILITIES_KEY}\` in \`params._meta\``;
    return { code: INVALID_PARAMS, message };
  }
  const mismatch = headers && headerMismatch(headers, request);
  if (mismatch) return { code: HEADER_MISMATCH, message: mismatch };
  if (version !== MODERN_VERSION) {
    const data = { supported: SUPPORTED_VERSIONS, requested: excerpt(version) };
    return { code: UNSUPPORTED_VERSION, message: "Unsupported protocol version", data };
  }
  if (meta[LOG_LEVEL_KEY] !== undefined && severityOf(meta[LOG_LEVEL_KEY]) < 0) {
    return { code: INVALID_PARAMS, message: `The log level must be one of ${LOG_LEVELS.join(", ")}` };
  }
  return undefined;
}
