import type { Handler } from "./handler.js";
import type { JsonObject } from "./json.js";
import type { CapabilitySettings, ServerPolicy } from "./settings.js";

export type Effect = "read" | "idempotent" | "write";

/** One running instance of a server. */
export interface Replica {
  /** The server's name, with `#1`, `#2`… where it has several replicas. */
  readonly id: string;
  readonly server: ServerPolicy;
  readonly handle: Handler;
  /** The id of the ledger that it says it keeps, as last heard. Only there may a lost write be sent again. */
  ledger?: string;
  /** Whether a caller's calls can leave state in a session or a process here. */
  readonly hasSessions?: boolean;
}

/** One replica's offer of one tool, prompt or resource. */
export interface Provider {
  readonly replica: Replica;
  /** The name or URI under which the replica knows it. */
  readonly name: string;
  /** For a tool: the contract as this replica gives it. */
  readonly contract?: Contract;
}

export interface Contract {
  readonly description: string;
  readonly inputSchema: Readonly<JsonObject>;
  readonly outputSchema: Readonly<JsonObject> | undefined;
  readonly effect: Effect;
  readonly tags: readonly string[];
  /** Permissions that a caller needs, each with `{fields}` that its arguments fill. */
  readonly requires: readonly string[];
  /** The whole entry of `tools/list`, with its schemas repaired. */
  readonly definition: Readonly<JsonObject>;
  /** The arguments that modern HTTP repeats in `Mcp-Param-*` headers. */
  readonly mirrored: readonly MirroredArgument[];
}

export interface MirroredArgument {
  /** The whole header name, in lower case. */
  readonly header: string;
  readonly path: readonly string[];
}

/** What a call's name stands for. */
export type Target = Capability | Item;

interface Provided {
  readonly name: string;
  readonly namespace: string;
  readonly effect: Effect;
  /** In config order. Empty only for a capability whose servers have never been up, and that has a fallback. */
  readonly providers: readonly Provider[];
  readonly settings?: CapabilitySettings;
}

/** A tool as callers know it. */
export interface Capability extends Provided, Contract {
  readonly kind: "tool";
  /** The name as a model reads it: `[A-Za-z0-9_-]{1,64}`. */
  readonly alias: string;
  /** Whether a lock holds its contract, so that what its servers say of it has been reviewed. */
  readonly isPinned: boolean;
  /** Arguments that it had once, each as a path in which `*` stands for any item of a list. */
  readonly removedArguments: readonly (readonly string[])[];
}

export interface Item extends Provided {
  readonly kind: "prompt" | "resource";
}
