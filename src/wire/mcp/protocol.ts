/** Modern MCP says everything in each request. Legacy MCP opens a session with `initialize`. */
export type Era = "modern" | "legacy";

export const MODERN_VERSION = "2026-07-28";
export const LATEST_LEGACY_VERSION = "2025-11-25";
export const LEGACY_VERSIONS: readonly string[] = [LATEST_LEGACY_VERSION, "2025-06-18", "2025-03-26", "2024-11-05"];

export const VERSION_KEY = "io.modelcontextprotocol/protocolVersion";
export const CLIENT_INFO_KEY = "io.modelcontextprotocol/clientInfo";
export const CLIENT_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities";
export const LOG_LEVEL_KEY = "io.modelcontextprotocol/logLevel";
export const SERVER_INFO_KEY = "io.modelcontextprotocol/serverInfo";
export const SUBSCRIPTION_KEY = "io.modelcontextprotocol/subscriptionId";
export const RELATED_TASK_KEY = "io.modelcontextprotocol/related-task";

export const IDEMPOTENCY_KEY = "capmesh/idempotencyKey";
/** In a server's `capabilities.experimental`: its ledger. In a resend's `_meta`: the ledger that it expects. */
export const LEDGER_KEY = "capmesh/ledger";
export const FAULT_KEY = "capmesh/fault";
/** In a listed tool's `_meta`: its real name where the list shows an alias, its permissions, and its tags. */
export const NAME_KEY = "capmesh/name";
export const REQUIRES_KEY = "capmesh/requires";
export const TAGS_KEY = "capmesh/tags";
/** In an `isError` result's `_meta`: the code of the tool's error. */
export const ERROR_CODE_KEY = "capmesh/errorCode";

export const HEADER_MISMATCH = -32020;
export const MISSING_CAPABILITY = -32021;
export const UNSUPPORTED_VERSION = -32022;
/** Legacy only: a modern peer is never sent these two. */
export const RESOURCE_NOT_FOUND = -32002;
export const URL_ELICITATION_REQUIRED = -32042;

/** An error that only a modern server gives. */
export function isModernError(code: number | undefined): boolean {
  return code === HEADER_MISMATCH || code === MISSING_CAPABILITY || code === UNSUPPORTED_VERSION;
}

/** The parameter that names what a method acts on. */
export const NAME_PARAMETERS: ReadonlyMap<string, "name" | "uri" | "taskId"> = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
  ["resources/subscribe", "uri"],
  ["resources/unsubscribe", "uri"],
  ["tasks/get", "taskId"],
  ["tasks/update", "taskId"],
  ["tasks/cancel", "taskId"],
  ["tasks/result", "taskId"],
]);

/** Each flag of a `subscriptions/listen` filter, by the notification that it asks for. */
export const LISTEN_FLAGS: ReadonlyMap<string, string> = new Map([
  ["notifications/tools/list_changed", "toolsListChanged"],
  ["notifications/prompts/list_changed", "promptsListChanged"],
  ["notifications/resources/list_changed", "resourcesListChanged"],
]);
