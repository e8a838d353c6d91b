import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT, tempFolder } from "./support/files.js";
import { start } from "./support/processes.js";

/** Runs a script on `path`, in a folder that has these files. */
async function runScript(script, path, files) {
  const cwd = tempFolder();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, name)), { recursive: true });
    writeFileSync(join(cwd, name), text);
  }
  const running = start({ command: process.execPath, args: [join(ROOT, "scripts", script), path] }, { cwd });
  return [await running.exited, running.stdout];
}

describe("the check of import levels", () => {
  test.each([
    ["mesh/a.ts", 'import { b } from "../core/b.js";', 0, "hold in 1 files"],
    ["core/a.ts", 'import type {\n  B,\n} from "../mesh/b.js";', 1, "core/a.ts imports from mesh"],
    ["wire/mcp/a.ts", 'export * from "../../store/b.js";', 1, "imports from store"],
    ["core/a.ts", 'await import(\n  "../cli/b.js"\n);', 1, "imports from cli"],
    ["core/a.ts", 'import "../index.js";', 1, "imports from index.js"],
    ["misc/a.ts", "", 1, "misc has no level"],
  ])("%s: %j", async (file, text, code, message) => {
    const run = await runScript("check-levels.js", "src", { [`src/${file}`]: text });
    expect(run).toEqual([code, expect.stringContaining(message)]);
  });
});

describe("the check of a catalog", () => {
  const check = (...tools) =>
    runScript("check-catalog.js", "c.jsonl", { "c.jsonl": JSON.stringify({ server: "s", tools }) });

  test("counts what is listed and what is set aside", async () => {
    const run = await check({ name: "a.b" }, { name: "a_b" }, { name: "c", inputSchema: { type: "array" } });
    expect(run).toEqual([0, expect.stringMatching(/2 listed, 1 set aside.*set aside: s c: its arguments/s)]);
  });

  test("fails for a tool whose validator does not compile", async () => {
    const properties = { a: { $id: "same", type: "string" }, b: { $id: "same", type: "integer" } };
    const run = await check({ name: "t", inputSchema: { type: "object", properties } });
    expect(run).toEqual([1, expect.stringContaining("FAIL: s_t has a schema that does not compile")]);
  });
});
