// What the plain server does. It knows nothing of keys: each write that arrives has its effect.
import { randomUUID } from "node:crypto";
import { note, read, setup, waitFor } from "./journal.js";

const inputSchema = { type: "object", properties: { id: { type: "string" } } };
const TOOLS = [
  { name: "read", description: "Say who answers", inputSchema, annotations: { readOnlyHint: true } },
  { name: "write", description: "Have an effect", inputSchema },
];

/** The file `NAME.json` can give it other `tools`, a fixed `result`, or an HTTP `refusal` of every call. */
export const script = () => JSON.parse(read(`${setup.name}.json`) ?? "{}");

export const listTools = () => ({ tools: script().tools ?? TOOLS });

const text = (text) => ({ content: [{ type: "text", text }] });

/** The page that each session has opened, as a browser would keep it. */
const pages = new Map();

/** A call waits for the file `until`. Any tool but `read` has its effect before that, and gives a receipt. */
export async function callTool({ name, arguments: { id, until, open, showPage } = {} }, session) {
  const { result } = script();
  if (result) return result;
  if (open) pages.set(session, open);
  if (showPage) return text(pages.get(session) ?? "no page");
  if (name !== "read") note(`effect-${id}`);
  await waitFor(until);
  return text(name === "read" ? setup.name : `${setup.name} ${randomUUID()}`);
}
