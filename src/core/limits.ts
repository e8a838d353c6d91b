// Limits that no config key changes. docs/limits.md lists them beside the ones that one does.

export const MAX_JSON_DEPTH = 128;

/** Rounds of questions in one call, before capmesh concludes that the server will never be satisfied. */
export const MAX_QUESTION_ROUNDS = 32;

/** How long a question may wait for its answer. */
export const QUESTION_TTL_MS = 30 * 60_000;

/** Calls that may wait at once for a modern client to come back with an answer. */
export const MAX_SUSPENDED_CALLS = 1024;

/** Legacy clients' sessions. Past the cap the one that was idle longest ends, and its client starts a new one. */
export const MAX_CLIENT_SESSIONS = 10_000;
export const CLIENT_SESSION_IDLE_MS = 60 * 60_000;

/** Resources that one session or listen stream may subscribe to. */
export const MAX_SUBSCRIPTIONS = 1024;

/** Notifications that may pile up for a client that has stopped reading, before its stream is closed. */
export const MAX_UNREAD_BYTES = 16 * 2 ** 20;

/** Pages of one list. */
export const MAX_LIST_PAGES = 1000;

/** Callers for whom a catalog of their own is kept. */
export const MAX_CALLER_VIEWS = 1024;
