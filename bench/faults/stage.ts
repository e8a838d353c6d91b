import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { onExit } from "signal-exit";
import { type Child, Processes, type Program } from "../processes.js";

const PATIENCE_MS = 30_000;

const inRepository = (path: string) => fileURLToPath(new URL(path, import.meta.resolve("capmesh/package.json")));

/** The processes of one row, and the folder in which its servers write down each effect. */
export class Stage {
  readonly #processes = new Processes();
  readonly #clients: { close(): Promise<void> }[] = [];
  readonly folder = mkdtempSync(join(tmpdir(), "capmesh-faults-"));
  readonly #children: Child[] = [];
  readonly #unwatch = onExit(() => this.#removeFolder());

  /** The servers are those of the reliability tests. */
  serve(program: "plain" | "kit" | "lossy-link", setup: object = {}): Promise<Child> {
    return this.run(inRepository(`test/reliability/servers/${program}.js`), { folder: this.folder, ...setup });
  }

  run(script: string, setup: object): Promise<Child> {
    return this.#start([script, JSON.stringify(setup)]);
  }

  /** All the gateways of a stage share their config, and so their state. */
  gateway({ url }: Child): Promise<Child> {
    const config = join(this.folder, "capmesh.json");
    if (!existsSync(config)) writeFileSync(config, JSON.stringify({ servers: { server: { url, namespace: "" } } }));
    return this.#start([inRepository("dist/cli/main.js"), "serve", "--config", config, "--port", "0"]);
  }

  closeLater(client: { close(): Promise<void> }): void {
    this.#clients.push(client);
  }

  effectsOf(id: string): number {
    const file = join(this.folder, `effect-${id}`);
    return existsSync(file) ? readFileSync(file, "utf8").split("\n").length - 1 : 0;
  }

  async firstEffectOf(id: string): Promise<void> {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while (this.effectsOf(id) === 0) await setTimeout(10, undefined, { signal });
  }

  /** Lets the calls go on that wait for this file. */
  open(file: string): void {
    writeFileSync(join(this.folder, file), "");
  }

  async close(): Promise<void> {
    for (const child of this.#children) child.process.kill("SIGCONT");
    await Promise.allSettled(this.#clients.map((client) => client.close()));
    await this.#processes.close();
    this.#removeFolder();
    this.#unwatch();
  }

  async #start(program: Program): Promise<Child> {
    const child = await this.#processes.start(() => program);
    this.#children.push(child);
    return child;
  }

  #removeFolder(): void {
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
