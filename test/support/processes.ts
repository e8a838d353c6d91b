import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { ROOT, writeConfig } from "./files.js";

/** The built command. `npm test` builds it first. */
export const CLI = join(ROOT, "dist/cli/main.js");

/** Starts a process that is ended when the running test is. `stdout` and `stderr` hold what it has printed so far. */
export function start({ command, args }, { env, cwd } = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  const running = { child, stdout: "", stderr: "", exited: once(child, "close").then(([code]) => code) };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      running[stream] += text;
    });
  }
  onTestFinished(async () => {
    child.kill("SIGCONT");
    child.kill("SIGTERM");
    const impatience = setTimeout(() => child.kill("SIGKILL"), 3000);
    if (child.exitCode === null && child.signalCode === null) await once(child, "exit");
    clearTimeout(impatience);
  });
  return running;
}

/** Starts a process that prints the URL at which it serves, and adds that as `url`. */
export async function startServing(entry, options) {
  const running = start(entry, options);
  const urlOf = () => /https?:\/\/\S+(?=\s)/.exec(running.stdout)?.[0];
  await expect.poll(() => urlOf() ?? running.child.exitCode ?? running.child.signalCode).not.toBeNull();
  if (!urlOf()) throw new Error(`The process ended before it served:\n${running.stderr}`);
  return Object.assign(running, { url: urlOf() });
}

/** Runs `capmesh` to its end. */
export async function capmesh(args, { input = "", ...options } = {}) {
  const running = start({ command: process.execPath, args: [CLI, ...args] }, options);
  running.child.stdin.end(input);
  const code = await running.exited;
  return { code, stdout: running.stdout, stderr: running.stderr };
}

/** Starts `capmesh serve` on a config, or on a config file, and resolves when it is ready. */
export async function startGateway(config, { file = writeConfig(config), port = 0, ...options } = {}) {
  const args = [CLI, "serve", "--config", file, "--port", `${port}`];
  return Object.assign(await startServing({ command: process.execPath, args }, options), { file });
}

/** A loopback port on which nothing listens. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
