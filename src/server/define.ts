import type * as Mcp from "@modelcontextprotocol/client";
import type { Effect } from "../core/capability.js";
import type { JsonObject } from "../core/json.js";
import type { UriVariables } from "../wire/uri-template.js";
import type { Context } from "./context.js";
import type { Parsed, Schema, Unparsed } from "./schemas.js";

type Awaitable<Value> = Value | Promise<Value>;

/**
 * TypeScript types a `run` with no parameters before it knows the schema, and would widen a returned `"on"` to `string`.
 * The second half, which comes to `never` for any schema, stops that.
 */
type Returned<Output> =
  (Output extends Schema ? Unparsed<Output> : unknown) | ([Output] extends [never] ? Literals : never);
type Literals = "" | 0 | true | Literals[] | { [key: string]: Literals };

interface Described {
  readonly name: string;
  readonly title?: string;
  readonly description?: string;
  readonly icons?: readonly Mcp.Icon[];
  /** Listed as `_meta`. */
  readonly meta?: Readonly<JsonObject>;
}

/** For each argument, the values that could follow from what the user has typed so far. */
export type Completers = Readonly<
  Record<string, (typed: string, others: Record<string, string>) => Awaitable<readonly string[]>>
>;

export interface Tool<Input extends Schema = Schema, Output extends Schema | undefined = Schema | undefined>
  extends Described {
  readonly input?: Input;
  readonly output?: Output;
  /** Default: `write`. */
  readonly effect?: Effect;
  readonly tags?: readonly string[];
  /** Permissions that a caller needs, with `{fields}` from the arguments, such as `filesystem:read:{path}`. */
  readonly requires?: string | readonly string[];
  readonly annotations?: Mcp.ToolAnnotations;
  /**
   * For a long tool. A client that knows tasks gets one at once, and it is kept in the store. For any other client
   * the tool runs as a plain call; `required` refuses a modern client that does not know tasks.
   */
  readonly task?: boolean | "required";
  /** Forms to fill in before the task starts, by key. In `run`, `elicit` with that key has its answer at once. */
  askFirst?(args: Parsed<Input>): Readonly<Record<string, Mcp.ElicitRequestFormParams>>;
  /**
   * With `output`, returns a value of that schema. Without, returns text, any JSON value, or a whole MCP result:
   * `{ content: [blocks] }`.
   */
  run(args: Parsed<Input>, context: Context): Awaitable<Returned<Output>>;
  /**
   * For a write that is repeated after the server died while running it: looks whether it had its effect, by the
   * arguments or the `key`. `run` is then called only if it had none. Returns nothing if it cannot tell.
   */
  reconcile?(args: Parsed<Input>, context: Context): Awaitable<Finding<Returned<Output>> | undefined>;
}

/** `result` is what `run` would have returned. */
export type Finding<Result> = { readonly happened: true; readonly result: Result } | { readonly happened: false };

export interface Prompt<Input extends Schema = Schema> extends Described {
  /** An object whose fields are all text. */
  readonly input?: Input;
  readonly complete?: Completers;
  /** Returns the text of one user message, or the messages. */
  get(args: Parsed<Input>, context: Context): Awaitable<string | readonly Mcp.PromptMessage[]>;
}

export interface Resource extends Described {
  /** A URI, or an RFC 6570 template such as `notes://{id}`. */
  readonly uri: string;
  readonly mimeType?: string;
  readonly annotations?: Mcp.Annotations;
  readonly complete?: Completers;
  /** Returns text, bytes, a whole MCP result, or nothing if there is no such resource. */
  read(variables: UriVariables, context: Context): Awaitable<string | Uint8Array | Mcp.ReadResourceResult | undefined>;
}

// These three only infer the types of the arguments and the result. `serve` checks what they are given. What they
// return is also of the general type, so that definitions with any schemas fit in one array.

export function defineTool<
  const Input extends Schema = JsonObject,
  const Output extends Schema | undefined = undefined,
>(tool: Tool<Input, Output>): Tool<Input, Output> & Tool {
  return tool as Tool<Input, Output> & Tool;
}

export function definePrompt<const Input extends Schema = JsonObject>(prompt: Prompt<Input>): Prompt<Input> & Prompt {
  return prompt as Prompt<Input> & Prompt;
}

export function defineResource(resource: Resource): Resource {
  return resource;
}
