import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onExit } from "signal-exit";
import type { Commands } from "./probe.js";

const PROBE = new URL("probe.js", import.meta.url).href;
/** How much longer than planned a program may take to start or to answer. */
const PATIENCE_MS = 60_000;

/** A script for Node, and its arguments. It prints a line once it is ready: a server's holds its URL. */
export type Program = readonly [script: string, ...args: string[]];

export class Child {
  readonly process: ChildProcess;
  readonly closed: Promise<unknown>;
  readonly #script: string;
  #greeting = "";
  #stderr = "";

  constructor([script, ...args]: Program, folder: string) {
    // Nothing else is inherited: a proxy, a tracing key or CAPMESH_STATE would change what is measured.
    const env = { PATH: process.env.PATH, XDG_STATE_HOME: folder };
    this.#script = script;
    this.process = fork(script, args, { cwd: folder, env, execArgv: ["--import", PROBE], silent: true });
    this.closed = once(this.process, "close");
    this.process.stderr?.on("data", (chunk) => {
      this.#stderr = (this.#stderr + chunk).slice(-4000);
    });
  }

  get url(): string {
    const [url] = /http:\/\/\S+/.exec(this.#greeting) ?? [];
    if (!url) throw new Error(`${this.#script} printed no URL`);
    return url;
  }

  async ready(): Promise<void> {
    this.#greeting = String(await this.#next(this.process.stdout as NodeJS.ReadableStream, "data", 0));
  }

  /** One command at a time. `plannedMs` is how long it is meant to take. */
  async ask<Name extends keyof Commands>(name: Name, argument?: Parameters<Commands[Name]>[0], plannedMs = 0) {
    // If the process has gone, `#next` says why.
    this.process.send({ name, argument }, () => {});
    const reply = await this.#next(this.process, "message", plannedMs);
    return reply.value as Awaited<ReturnType<Commands[Name]>>;
  }

  async #next(emitter: NodeJS.EventEmitter, event: string, plannedMs: number) {
    const signal = AbortSignal.timeout(Math.ceil(plannedMs + PATIENCE_MS));
    const values = await Promise.race([once(emitter, event, { signal }).catch(() => {}), this.closed.then(() => {})]);
    if (!values) throw new Error(`${this.#script} ${signal.aborted ? "did not answer" : "ended"}.\n${this.#stderr}`);
    return values[0];
  }
}

/** Processes, each in a temp folder of its own, that end together: on `close`, or when the runner ends in any way. */
export class Processes {
  readonly #root = mkdtempSync(join(tmpdir(), "capmesh-bench-"));
  readonly #children: Child[] = [];
  readonly #unwatch = onExit(() => {
    this.#kill();
    this.#removeFolders();
  });

  async start(programIn: (folder: string) => Program): Promise<Child> {
    const folder = mkdtempSync(join(this.#root, "process-"));
    const child = new Child(programIn(folder), folder);
    this.#children.push(child);
    await child.ready();
    return child;
  }

  async close(): Promise<void> {
    this.#kill();
    await Promise.all(this.#children.map(({ closed }) => closed));
    this.#removeFolders();
    this.#unwatch();
  }

  /** A stdio upstream is a grandchild, and ends with its stdin. */
  #kill(): void {
    for (const child of this.#children) child.process.kill("SIGKILL");
  }

  #removeFolders(): void {
    rmSync(this.#root, { recursive: true, force: true, maxRetries: 3 });
  }
}
