// Runs the official suite, and reads what it found.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parse } from "yaml";

export const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

const SUITE = pathOf("../../node_modules/@modelcontextprotocol/conformance");
const NODE_24 = execFileSync(process.execPath, [pathOf("../../scripts/node24.js")], { encoding: "utf8" }).trim();

/** The suite's own lists for a revision: `server`, `client` and `not_scored`. */
export function requirementsOf(revision) {
  return parse(readFileSync(join(SUITE, "requirements", `${revision}.yaml`), "utf8"));
}

/** Resolves with the checks of each scenario that ran to its end, by name. They stay in the folder too. */
export async function runSuite(args, folder) {
  const preload = ["--import", new URL("loopback.js", import.meta.url).href];
  const command = [...preload, join(SUITE, "dist/index.js"), ...args, "--output-dir", folder];
  await once(spawn(join(NODE_24, "bin/node"), command, { stdio: "ignore" }), "exit");
  const files = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith("checks.json"));
  // A result's folder is the scenario's name and a time, after `server-` where a server was tested.
  const prefix = args[0] === "server" ? "server-".length : 0;
  const nameOf = (file) =>
    dirname(file)
      .slice(prefix)
      .replace(/-\d{4}-\d\d-\d\dT[\d-]+Z$/, "");
  return new Map(files.map((file) => [nameOf(file), JSON.parse(readFileSync(join(folder, file), "utf8"))]));
}

/** Why a scenario has not passed. A warning, which stands for a SHOULD, counts too. */
export function problemsOf(checks) {
  if (!checks) return ["It did not run to its end."];
  const problems = checks.filter(({ status }) => status === "FAILURE" || status === "WARNING");
  if (problems.length === 0 && !checks.some(({ status }) => status === "SUCCESS")) return ["It checked nothing."];
  return problems.map(({ status, id, errorMessage, description }) => `${status} ${id}: ${errorMessage ?? description}`);
}
