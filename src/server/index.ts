export type { Context } from "./context.js";
export { definePrompt, defineResource, defineTool, type Prompt, type Resource, type Tool } from "./define.js";
export { type KitServer, type Offers, type ServeOptions, serve } from "./serve.js";
export { ToolError } from "./tool-error.js";
