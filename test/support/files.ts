import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** A folder that lasts for the running test. */
export function tempFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "capmesh-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/** Writes a config, as JSON unless it is text already, and returns its path. */
export function writeConfig(config, folder = tempFolder()) {
  const isText = typeof config === "string";
  const file = join(folder, isText ? "capmesh.yaml" : "capmesh.json");
  writeFileSync(file, isText ? config : JSON.stringify(config, null, 2));
  return file;
}

/** The config entry that starts a script of test/fixtures over stdio. */
export function fixture(name, ...args) {
  return { command: process.execPath, args: [join(ROOT, "test/fixtures", name), ...args] };
}

/** The config entry for an official server: `filesystem`, `memory` or `everything`. */
export function official(name, ...args) {
  const script = join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  return { command: process.execPath, args: [script, ...args] };
}
