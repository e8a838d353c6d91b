// Prompts, resources and completion in a kit server. Each function throws whatever the user's own function throws.
import type { Call } from "../core/call.js";
import { asObject, type JsonObject, mapValues } from "../core/json.js";
import { fault, type Outcome, resultOf } from "../core/outcome.js";
import { excerpt } from "../core/wording.js";
import { checkArguments } from "../schema/arguments.js";
import type { UriVariables } from "../wire/uri-template.js";
import { Context } from "./context.js";
import type { Completers, Prompt, Resource } from "./define.js";
import { invalidArguments } from "./run-tool.js";
import { jsonSchemaOf, parseWith } from "./schemas.js";
import { ToolError } from "./tool-error.js";

/** The protocol's limit. */
const MAX_COMPLETIONS = 100;

export async function getPrompt(prompt: Prompt, call: Call): Promise<Outcome> {
  const { name, input, description } = prompt;
  const checked = input ? checkArguments(jsonSchemaOf(input, "input", name), call.arguments) : call.arguments;
  const args = typeof checked === "string" ? { problem: checked } : await parseWith(input, checked);
  if (args.problem !== undefined) return invalidArguments(name, args.problem);
  const messages = await prompt.get(args.value as JsonObject, new Context(call));
  return resultOf({
    description,
    messages: typeof messages === "string" ? [{ role: "user", content: { type: "text", text: messages } }] : messages,
  });
}

export async function readResource(resource: Resource, variables: UriVariables, call: Call): Promise<Outcome> {
  const { name: uri } = call;
  const { mimeType } = resource;
  const decoded = mapValues(variables, (value) => (Array.isArray(value) ? value.map(decode) : decode(value)));
  const read = await resource.read(decoded, new Context(call));
  if (read === undefined) return noResource(uri);
  if (typeof read === "string") return resultOf({ contents: [{ uri, mimeType, text: read }] });
  return resultOf(
    read instanceof Uint8Array ? { contents: [{ uri, mimeType, blob: Buffer.from(read).toString("base64") }] } : read,
  );
}

export async function complete(completers: Completers = {}, { params }: Call): Promise<Outcome> {
  const { name, value = "" } = asObject(params.argument);
  const completer = Object.hasOwn(completers, String(name)) ? completers[String(name)] : undefined;
  const values =
    (await completer?.(String(value), mapValues(asObject(asObject(params.context).arguments), String))) ?? [];
  const total = values.length;
  return resultOf({
    completion: { values: values.slice(0, MAX_COMPLETIONS), total, hasMore: total > MAX_COMPLETIONS },
  });
}

export function noResource(uri: string): Outcome {
  return fault("not_found", `There is no resource \`${excerpt(uri)}\`.`);
}

function decode(value: string): string {
  try {
    return decodeURIComponent(value);
  } catch {
    throw new ToolError("The URI's percent-encoding is malformed.");
  }
}
