import { defineTool, serve, ToolError } from "capmesh/server";
import * as z from "zod";

const time = defineTool({
  name: "time",
  description: "Tell the time in a time zone",
  input: z.object({ zone: z.string().default("UTC").describe("An IANA name, such as Asia/Tokyo") }),
  output: z.object({ zone: z.string(), time: z.string() }),
  effect: "read",
  run({ zone }) {
    try {
      return { zone, time: new Date().toLocaleString("sv", { timeZone: zone }) };
    } catch {
      throw new ToolError(`There is no time zone ${zone}.`);
    }
  },
});

const notes = [];

const addNote = defineTool({
  name: "add_note",
  description: "Keep a note until the server stops",
  input: z.object({ text: z.string().min(1) }),
  output: z.object({ count: z.int() }),
  effect: "write",
  run: ({ text }) => ({ count: notes.push(text) }),
});

const listNotes = defineTool({
  name: "list_notes",
  description: "List the notes",
  output: z.object({ notes: z.array(z.string()) }),
  effect: "read",
  run: () => ({ notes }),
});

await serve({ name: "demo", version: "1.0.0", tools: [time, addNote, listNotes], stdio: true, state: "memory" });
