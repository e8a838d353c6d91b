// What the scenarios on content, prompts and resources ask a server to offer.
import { setTimeout as sleep } from "node:timers/promises";
import { definePrompt, defineResource, defineTool, ToolError } from "capmesh/server";
import { z } from "zod";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const SILENCE = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==";

const text = (words) => ({ type: "text", text: words });
const image = { type: "image", data: PIXEL, mimeType: "image/png" };
const embedded = (uri, words, mimeType = "text/plain") => ({
  type: "resource",
  resource: { uri, mimeType, text: words },
});
const fromUser = (...blocks) => blocks.map((content) => ({ role: "user", content }));

/** The suite wants a description of each tool. */
export function tool(name, run, more) {
  return defineTool({ name, description: `The suite's ${name}`, run, ...more });
}

export function prompt(name, get, more) {
  return definePrompt({ name, description: `The suite's ${name}`, get, ...more });
}

function resource(uri, mimeType, read) {
  return defineResource({ name: uri.slice("test://".length), description: `The suite's ${uri}`, uri, mimeType, read });
}

async function inSteps(steps, report) {
  for (const step of steps) {
    report(step);
    await sleep(50);
  }
  return "Done.";
}

const logThrice = (_, { log }) =>
  inSteps(["Tool execution started", "Tool processing data", "Tool execution completed"], (line) => log("info", line));

const CONTACT = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  $defs: {
    address: {
      $anchor: "addressDef",
      type: "object",
      properties: { street: { type: "string" }, city: { type: "string" } },
    },
  },
  properties: {
    name: { type: "string" },
    address: { $ref: "#/$defs/address" },
    contactMethod: { type: "string", enum: ["phone", "email"] },
    phone: { type: "string" },
    email: { type: "string" },
  },
  allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
  if: { properties: { contactMethod: { const: "phone" } }, required: ["contactMethod"] },
  // biome-ignore lint/suspicious/noThenProperty: a keyword of JSON Schema
  then: { required: ["phone"] },
  else: { required: ["email"] },
  additionalProperties: false,
};

export const tools = [
  tool("test_simple_text", () => "This is a simple text response for testing."),
  tool("test_image_content", () => ({ content: [image] })),
  tool("test_audio_content", () => ({ content: [{ type: "audio", data: SILENCE, mimeType: "audio/wav" }] })),
  tool("test_embedded_resource", () => ({ content: [embedded("test://embedded-resource", "Embedded text.")] })),
  tool("test_multiple_content_types", () => ({
    content: [text("Three kinds:"), image, embedded("test://mixed-content-resource", "{}", "application/json")],
  })),
  tool("test_error_handling", () => {
    throw new ToolError("This tool always fails.");
  }),
  tool("test_tool_with_logging", logThrice),
  tool("test_logging_tool", logThrice),
  tool("test_tool_with_progress", (_, { progress }) => inSteps([0, 50, 100], (done) => progress(done, 100))),
  tool("json_schema_2020_12_tool", (contact) => contact, { input: CONTACT }),
  tool("test_region_header", ({ region }) => region, {
    input: {
      type: "object",
      properties: { region: { type: "string", "x-mcp-header": "Region" } },
      required: ["region"],
    },
  }),
];

export const prompts = [
  prompt("test_simple_prompt", () => "A prompt with no arguments."),
  prompt("test_prompt_with_arguments", ({ arg1, arg2 }) => `Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`, {
    input: z.object({ arg1: z.string(), arg2: z.string() }),
    complete: { arg1: (typed) => ["paris", "park", "test"].filter((word) => word.startsWith(typed)) },
  }),
  prompt(
    "test_prompt_with_embedded_resource",
    ({ resourceUri }) => fromUser(embedded(resourceUri, "Embedded text."), text("Read it.")),
    {
      input: z.object({ resourceUri: z.string() }),
    },
  ),
  prompt("test_prompt_with_image", () => fromUser(image, text("Describe it."))),
];

export const resources = [
  resource("test://static-text", "text/plain", () => "Text that never changes."),
  resource("test://static-binary", "image/png", () => Buffer.from(PIXEL, "base64")),
  resource("test://watched-resource", "text/plain", () => "Text to subscribe to."),
  resource("test://template/{id}/data", "application/json", ({ id }) => JSON.stringify({ id })),
];
