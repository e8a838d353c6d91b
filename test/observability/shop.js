// A kit server that prints its URL. With KEY set, it has one caller.
import { definePrompt, defineResource, defineTool, serve, ToolError } from "capmesh/server";

const tools = [
  defineTool({ name: "meta", effect: "read", run: (_, { meta }) => JSON.stringify(meta) }),
  defineTool({ name: "order", run: () => "ordered 五" }),
  defineTool({
    name: "refuse",
    run() {
      throw new ToolError("The till is closed.");
    },
  }),
  defineTool({
    name: "crash",
    run() {
      const cause = new Error("postgres://shop:secret-in-url@db/shop refused\nBearer secret-in-message");
      throw Object.assign(new Error("The query failed", { cause }), {
        code: "E_QUERY",
        request: { headers: { "x-api-key": "secret-in-field" } },
      });
    },
  }),
];
const prompts = [
  definePrompt({ name: "greet", get: () => "Hello" }),
  definePrompt({ name: "sulk", get: () => Promise.reject(new ToolError("Not today", { code: -32050 })) }),
];
const { KEY } = process.env;
const { url } = await serve({
  name: "shop",
  tools,
  prompts,
  resources: [defineResource({ name: "note", uri: "shop://notes/{id}", read: ({ id }) => id })],
  callers: KEY ? { gateway: { key: KEY, allow: ["*"] } } : undefined,
  port: 0,
  state: "memory",
  drain: "100ms",
});
console.log(url);
