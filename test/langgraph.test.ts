import { AIMessage } from "@langchain/core/messages";
import { convertToOpenAITool } from "@langchain/core/utils/function_calling";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { MultiServerMCPClient } from "@langchain/mcp-adapters";
import { expect, onTestFinished, test } from "vitest";
import { tools } from "../src/langgraph/index.js";
import { official } from "./support/files.js";
import { serveTools, textResult } from "./support/listing.js";
import { openMesh } from "./support/mesh.js";

async function toolsOf(listed, answer = undefined) {
  return tools(await openMesh({ servers: { s: { url: await serveTools(listed, answer) } } }));
}

/** The tool messages of a graph whose model has asked for these calls at once. */
async function runCalls(offered, calls) {
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("tools", new ToolNode(offered, { handleToolErrors: false }))
    .addEdge(START, "tools")
    .addEdge("tools", END)
    .compile();
  const tool_calls = calls.map(([name, args = {}], index) => ({ id: `call-${index}`, name, args }));
  const { messages } = await graph.invoke({ messages: [new AIMessage({ content: "", tool_calls })] });
  return messages.slice(1).map(({ status, content, artifact }) => ({ status, content, artifact }));
}

test("of three parallel calls, an image reaches the model and an error stops neither the others nor the run", async () => {
  const image = { type: "image", data: "aGk=", mimeType: "image/png" };
  const results = {
    draw: { content: [image] },
    fail: { ...textResult("No ink"), isError: true },
    say: textResult("hi"),
  };
  const offered = await toolsOf(
    Object.keys(results).map((name) => ({ name })),
    ({ name }) => results[name],
  );

  expect(await runCalls(offered, [["s_draw"], ["s_fail"], ["s_say"]])).toMatchObject([
    { status: "success", content: [image] },
    { status: "error", content: "No ink" },
    { status: "success", content: "hi" },
  ]);
});

test("the model is shown the schema, and told which argument is wrong", async () => {
  const properties = {
    n: { type: "integer" },
    year: { type: "string", pattern: "(?P<y>\\d+)" },
    at: { type: "object" },
  };
  const offered = await toolsOf([{ name: "a.b", description: "Does", inputSchema: { type: "object", properties } }]);

  expect(convertToOpenAITool(offered[0]).function).toEqual({
    name: "s_a_b",
    description: "Does",
    parameters: { type: "object", properties },
  });
  expect(
    await runCalls(offered, [
      ["s_a_b", { n: "x" }],
      ["s_a_b", { year: "2024", at: "{}" }],
    ]),
  ).toMatchObject([
    { status: "error", content: expect.stringContaining("`n` must be of type integer, not string.") },
    { status: "success", content: expect.stringContaining('"arguments":{"year":"2024","at":{}}') },
  ]);
});

test("a tool that is invoked with plain arguments throws its failure", async () => {
  const listed = [{ name: "t", inputSchema: { properties: { n: { type: "integer" } } } }];
  const [tool] = await toolsOf(listed, () => ({ ...textResult("No ink"), isError: true }));

  await expect(tool.invoke({})).rejects.toThrow("The tool `s_t` failed: No ink");
  await expect(tool.invoke({ n: "x" })).rejects.toMatchObject({ name: "MeshError", code: "invalid_arguments" });
});

test("200 tools are 200 tools", async () => {
  expect(await toolsOf(Array.from({ length: 200 }, (_, n) => ({ name: `t${n}` })))).toHaveLength(200);
});

test("names, content and artifacts are those of @langchain/mcp-adapters", async () => {
  const adapters = new MultiServerMCPClient({
    mcpServers: { everything: { ...official("everything"), stderr: "ignore" } },
    prefixToolNameWithServerName: false,
  });
  onTestFinished(() => adapters.close());
  const mesh = await openMesh({ servers: { everything: { ...official("everything"), namespace: "" } } });
  const [theirs, ours] = await Promise.all([adapters.getTools(), tools(mesh)]);
  const calls = [
    ["echo", { message: "你好" }],
    ["get-sum", { a: 1, b: 2 }],
    ["get-tiny-image"],
    ["get-annotated-message", { messageType: "error" }],
    ["get-annotated-message", { messageType: "success", includeImage: true }],
    ["get-structured-content", { location: "Chicago" }],
    ["get-resource-links", { count: 2 }],
    ["get-resource-reference", { resourceType: "Text", resourceId: 1 }],
  ];
  const described = (offered) => offered.map(({ name, description }) => ({ name, description }));
  // The server writes the time of day into a resource.
  const timeless = (messages) => JSON.parse(JSON.stringify(messages).replace(/\d+:\d\d:\d\d(\s[AP]M)?/g, "TIME"));

  expect(described(ours)).toEqual(described(theirs));
  expect(timeless(await runCalls(ours, calls))).toEqual(timeless(await runCalls(theirs, calls)));
});
