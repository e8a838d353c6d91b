// Installs the dependencies if they are missing, then compiles src/ to dist/. It needs nothing but Node, so that
// `npm start` and `npm test` work in a fresh clone. It prints to stderr only: stdout may carry MCP.
import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, rmSync } from "node:fs";

function run(command, ...args) {
  const { status } = spawnSync(command, args, { stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

const compiler = "node_modules/typescript/bin/tsc";

if (existsSync(compiler)) {
  rmSync("dist", { recursive: true, force: true });
  run(process.execPath, compiler);
  chmodSync("dist/cli/main.js", 0o755);
} else {
  // The install ends by running this script again, as `prepare`.
  run(process.execPath, process.env.npm_execpath, "ci", "--include=dev");
}
