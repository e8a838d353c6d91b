import type { Target } from "../core/capability.js";
import { isObject, type JsonObject } from "../core/json.js";

type Cite = (uri: string) => string;

/** The result with each resource that it cites under the URI that leads back to it. The same object if none changes. */
export function withPublicUris(result: Readonly<JsonObject>, target: Target, cite: Cite): Readonly<JsonObject> {
  if (target.kind === "resource") {
    const asAsked: Cite = (uri) => (uri === target.providers[0]?.name ? target.name : cite(uri));
    return withEach(result, "contents", (contents) => withUri(contents, asAsked));
  }
  if (target.kind === "prompt") {
    return withEach(result, "messages", (message) =>
      withField(message, "content", (block) => withBlockUri(block, cite)),
    );
  }
  // A finished task holds the tool's result.
  if (result.content === undefined) return withField(result, "result", (inner) => withPublicUris(inner, target, cite));
  return withEach(result, "content", (block) => withBlockUri(block, cite));
}

type Change = (object: Readonly<JsonObject>) => Readonly<JsonObject>;

/** An embedded resource brings its content along, so only a link has to lead anywhere. */
function withBlockUri(block: Readonly<JsonObject>, cite: Cite): Readonly<JsonObject> {
  return block.type === "resource_link" ? withUri(block, cite) : block;
}

function withUri(object: Readonly<JsonObject>, cite: Cite): Readonly<JsonObject> {
  const uri = typeof object.uri === "string" ? cite(object.uri) : object.uri;
  return uri === object.uri ? object : { ...object, uri };
}

function withField(object: Readonly<JsonObject>, key: string, change: Change): Readonly<JsonObject> {
  const value = object[key];
  const changed = isObject(value) ? change(value) : value;
  return changed === value ? object : { ...object, [key]: changed };
}

function withEach(object: Readonly<JsonObject>, key: string, change: Change): Readonly<JsonObject> {
  const items = object[key];
  if (!Array.isArray(items)) return object;
  const changed = items.map((item) => (isObject(item) ? change(item) : item));
  return changed.every((item, index) => item === items[index]) ? object : { ...object, [key]: changed };
}
