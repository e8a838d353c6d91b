import type { Caller } from "./caller.js";
import type { Catalog } from "./catalog.js";
import type { Gate } from "./gate.js";
import type { Handler } from "./handler.js";
import type { JsonObject } from "./json.js";
import type { Notify } from "./messages.js";

/** What a legacy client says once for its whole session, and a legacy server expects to hear that way. */
export interface ClientSettings {
  readonly logLevel?: string;
  /** A `roots/list` result. */
  readonly roots?: JsonObject;
}

/** What an entry point stands in front of: a mesh, or a kit server's own tools. */
export interface Service {
  readonly identity: { readonly name: string; readonly version: string };
  /** The id of its ledger, which it advertises. */
  readonly ledger?: string;
  readonly gate: Gate;
  readonly handle: Handler;
  /** As the caller may see it. A promise only while the start, or this caller's first discovery, is under way. */
  catalog(caller: Caller): Catalog | Promise<Catalog>;
  /** Passes on what belongs to no call, such as a changed list, until the returned function is called. */
  watch(caller: Caller, notify: Notify): () => void;
  configure(caller: Caller, settings: ClientSettings): void;
}
