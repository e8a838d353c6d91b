// Modern HTTP repeats parts of the body in headers, so that a load balancer can route without reading it.
import type { Call } from "../../core/call.js";
import type { MirroredArgument } from "../../core/capability.js";
import { asObject, isObject, type JsonObject } from "../../core/json.js";
import { excerpt } from "../../core/wording.js";
import type { Request } from "../json-rpc.js";
import { MODERN_VERSION, NAME_PARAMETERS, VERSION_KEY } from "./protocol.js";

export type ReceivedHeaders = Readonly<Record<string, string | string[] | undefined>>;

const PARAM_PREFIX = "mcp-param-";
const MARK = "x-mcp-header";
const TOKEN = /^[!#$%&'*+.^_`|~\w-]+$/;
const PLAIN = /^(?:[!-~](?:[ -~]*[!-~])?)?$/;
const ENCODED = /^=\?base64\?(.*)\?=$/;

export function encodeHeaderValue(value: string): string {
  return PLAIN.test(value) && !ENCODED.test(value) ? value : `=?base64?${Buffer.from(value).toString("base64")}?=`;
}

/** `undefined` if the header is absent or malformed. */
export function decodeHeaderValue(header: string | string[] | undefined): string | undefined {
  if (typeof header !== "string") return undefined;
  const base64 = header.startsWith("=?") ? ENCODED.exec(header)?.[1] : undefined;
  if (base64 === undefined) return header;
  const bytes = Buffer.from(base64, "base64");
  return bytes.toString("base64") === base64 ? bytes.toString() : undefined;
}

/** Appends a modern request's headers to a flat list of names and values. */
export function addRequestHeaders(headers: string[], call: Call): void {
  headers.push("mcp-protocol-version", MODERN_VERSION, "mcp-method", call.method);
  if (NAME_PARAMETERS.has(call.method)) headers.push("mcp-name", encodeHeaderValue(call.name));
  const mirrored = (call.method === "tools/call" && call.provider?.contract?.mirrored) || [];
  for (const { header, path } of mirrored) {
    const value = valueAt(call.arguments, path);
    if (value !== undefined) headers.push(header, encodeHeaderValue(String(value)));
  }
  for (const name in call.paramHeaders) {
    if (!mirrored.some(({ header }) => header === name)) headers.push(name, call.paramHeaders[name] as string);
  }
}

export function paramHeadersOf(headers: ReceivedHeaders): Record<string, string> | undefined {
  let found: Record<string, string> | undefined;
  for (const name in headers) {
    if (!name.startsWith(PARAM_PREFIX)) continue;
    found ??= {};
    found[name] = String(headers[name]);
  }
  return found;
}

/** How a modern request's headers disagree with its body, if they do. */
export function headerMismatch(headers: ReceivedHeaders, { method, params }: Request): string | undefined {
  const version = asObject(params._meta)[VERSION_KEY];
  if (headers["mcp-protocol-version"] !== version) return mismatch("MCP-Protocol-Version", version);
  if (headers["mcp-method"] !== method) return mismatch("Mcp-Method", method);
  // `tasks/result` is of the 2025 era, which has no such header.
  const parameter = method === "tasks/result" ? undefined : NAME_PARAMETERS.get(method);
  const name = parameter && params[parameter];
  if (typeof name === "string" && decodeHeaderValue(headers["mcp-name"]) !== name) return mismatch("Mcp-Name", name);
  return undefined;
}

/** How the `Mcp-Param-*` headers that a tool asks for disagree with its arguments, if they do. */
export function mirrorMismatch(
  headers: ReceivedHeaders,
  mirrored: readonly MirroredArgument[],
  args: Readonly<JsonObject>,
): string | undefined {
  const wrong = mirrored.find(({ header, path }) => {
    const value = valueAt(args, path);
    if (value === undefined) return headers[header] !== undefined;
    const text = decodeHeaderValue(headers[header]);
    return typeof value === "number" ? !text || Number(text) !== value : text !== String(value);
  });
  return wrong && `The ${wrong.header} header must match the argument \`${wrong.path.join(".")}\``;
}

/**
 * The arguments that an input schema marks with `x-mcp-header`.
 * @throws Error if a mark breaks the protocol's rules, which makes the whole tool invalid.
 */
export function mirroredArgumentsOf(schema: Readonly<JsonObject>): MirroredArgument[] {
  const mirrored: MirroredArgument[] = [];
  /** `path` is lost on leaving the chain of `properties`, outside which no mark may stand. */
  const visit = (node: unknown, path: readonly string[] | undefined): void => {
    if (typeof node !== "object" || node === null) return;
    for (const [key, value] of Object.entries(node)) {
      if (key === MARK) mirrored.push(readMark(node as JsonObject, path, mirrored));
      else if (key === "properties" && isObject(value)) {
        for (const [name, property] of Object.entries(value)) visit(property, path && [...path, name]);
      } else if (!["default", "const", "enum", "examples"].includes(key)) visit(value, undefined);
    }
  };
  visit(schema, []);
  return mirrored;
}

function readMark(node: JsonObject, path: readonly string[] | undefined, others: MirroredArgument[]): MirroredArgument {
  const name = node[MARK];
  const refuse = (reason: string) => new Error(`its ${MARK} ${excerpt(JSON.stringify(name), 60)} ${reason}`);
  if (typeof name !== "string" || !TOKEN.test(name)) throw refuse("is not a valid header name");
  if (!path?.length) throw refuse("is not on a plain property");
  const types = [node.type].flat().filter((type) => type !== "null");
  if (types.length === 0 || !types.every((type) => type === "string" || type === "integer" || type === "boolean")) {
    throw refuse("is not on a string, an integer or a boolean");
  }
  const header = PARAM_PREFIX + name.toLowerCase();
  if (others.some((other) => other.header === header)) throw refuse("is used twice");
  return { header, path };
}

/** Only a plain value has a header. Any other is for the argument check to refuse. */
function valueAt(args: Readonly<JsonObject>, path: readonly string[]): unknown {
  const value = path.reduce<unknown>((parent, key) => asObject(parent)[key], args);
  return typeof value === "object" || typeof value === "function" ? undefined : value;
}

function mismatch(header: string, value: unknown): string {
  return `The ${header} header must be \`${excerpt(String(value))}\`, as in the body`;
}
