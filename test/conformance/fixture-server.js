// The server that the suite tests, made with the kit. It prints its URL.
import { randomUUID } from "node:crypto";
import { serve } from "capmesh/server";
import * as content from "./fixture-content.js";
import * as questions from "./fixture-questions.js";

const { tool, prompt } = content;
const prompts = [...content.prompts, ...questions.prompts];
const tools = [
  ...content.tools,
  ...questions.tools,
  tool("test_trigger_tool_change", () => server.update({ tools: [...tools, tool(randomUUID(), () => "New.")] })),
  tool("test_trigger_prompt_change", () =>
    server.update({ prompts: [...prompts, prompt(randomUUID(), () => "New.")] }),
  ),
];

const server = await serve({
  name: "conformance",
  version: "1.0.0",
  port: 0,
  state: "memory",
  drain: "100ms",
  tools,
  prompts,
  resources: content.resources,
});
console.log(server.url);
