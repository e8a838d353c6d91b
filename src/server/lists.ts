// What a kit server offers, in the form in which any server lists it.
import type { Offered } from "../catalog/listing.js";
import { asArray, asObject, type JsonObject } from "../core/json.js";
import { permission } from "../mesh/config/fields.js";
import { REQUIRES_KEY, TAGS_KEY } from "../wire/mcp/protocol.js";
import type { Prompt, Resource, Tool } from "./define.js";
import { jsonSchemaOf } from "./schemas.js";

export interface Offers {
  readonly tools?: readonly Tool[];
  readonly prompts?: readonly Prompt[];
  readonly resources?: readonly Resource[];
  /** For the model that will use this server. */
  readonly instructions?: string;
}

export function isTemplate({ uri }: Resource): boolean {
  return uri.includes("{");
}

/** @throws TypeError for a definition that cannot be served. */
export function offeredBy({ tools = [], prompts = [], resources = [], instructions }: Offers): Offered {
  requireDistinct(
    "prompts",
    prompts.map(({ name }) => name),
  );
  requireDistinct(
    "resources",
    resources.map(({ uri }) => uri),
  );
  return {
    lists: {
      tools: tools.map(listedTool),
      prompts: prompts.map(listedPrompt),
      resources: resources
        .filter((resource) => !isTemplate(resource))
        .map((resource) => listedResource(resource, "uri")),
      resourceTemplates: resources.filter(isTemplate).map((resource) => listedResource(resource, "uriTemplate")),
    },
    instructions,
    hasResources: resources.length > 0,
  };
}

function requireDistinct(kind: string, names: readonly string[]): void {
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated !== undefined) throw new TypeError(`Two ${kind} are called \`${repeated}\``);
}

function described({ name, title, description, icons, meta }: Tool | Prompt | Resource): JsonObject {
  return { name, title, description, icons, _meta: meta };
}

function listedTool(tool: Tool): JsonObject {
  const { name, input, output, effect = "write", tags = [], meta } = tool;
  if (typeof tool.run !== "function") throw new TypeError(`The tool \`${name}\` needs a \`run\` function`);
  if (!["read", "idempotent", "write"].includes(effect))
    throw new TypeError(`The effect of \`${name}\` must be read, idempotent or write`);
  const requires = [tool.requires ?? []].flat();
  const problem = requires.map((template) => permission.safeParse(template).error?.issues[0]?.message).find(Boolean);
  if (problem) throw new TypeError(`The \`requires\` of \`${name}\`: ${problem}`);
  const ownMeta = {
    ...(tags.length > 0 && { [TAGS_KEY]: tags }),
    ...(requires.length > 0 && { [REQUIRES_KEY]: requires }),
  };
  return {
    ...described(tool),
    inputSchema: input ? jsonSchemaOf(input, "input", name) : { type: "object", properties: {} },
    outputSchema: output && jsonSchemaOf(output, "output", name),
    annotations: {
      ...tool.annotations,
      readOnlyHint: effect === "read",
      ...(effect === "idempotent" && { idempotentHint: true }),
    },
    _meta: Object.keys(ownMeta).length > 0 ? { ...meta, ...ownMeta } : meta,
  };
}

function listedPrompt(prompt: Prompt): JsonObject {
  if (typeof prompt.get !== "function") throw new TypeError(`The prompt \`${prompt.name}\` needs a \`get\` function`);
  const { properties, required } = asObject(prompt.input && jsonSchemaOf(prompt.input, "input", prompt.name));
  const args = Object.entries(asObject(properties)).map(([name, field]) => {
    return { name, description: asObject(field).description, required: asArray(required).includes(name) };
  });
  return { ...described(prompt), arguments: args };
}

function listedResource(resource: Resource, field: "uri" | "uriTemplate"): JsonObject {
  if (typeof resource.read !== "function" || typeof resource.name !== "string")
    throw new TypeError(`The resource \`${resource.uri}\` needs a \`name\` and a \`read\` function`);
  return {
    [field]: resource.uri,
    ...described(resource),
    mimeType: resource.mimeType,
    annotations: resource.annotations,
  };
}
