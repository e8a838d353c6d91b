// Node loads this before each program, `capmesh serve` too. It answers the runner over IPC and is idle otherwise.
import { writeFile } from "node:fs/promises";
import { Session } from "node:inspector/promises";
import type { Load, LoadResult } from "./clients/load.js";

export interface Commands {
  /** CPU is user and system time of all threads. */
  usage(): { readonly cpuMicros: number; readonly rssBytes: number };
  startProfile(): Promise<void>;
  saveProfile(file: string): Promise<void>;
  /** Only a client has this. */
  load(load: Load): Promise<LoadResult>;
}

const inspector = new Session();

export const commands: Commands = {
  usage() {
    const { user, system } = process.cpuUsage();
    return { cpuMicros: user + system, rssBytes: process.memoryUsage.rss() };
  },
  async startProfile() {
    inspector.connect();
    await inspector.post("Profiler.enable");
    await inspector.post("Profiler.setSamplingInterval", { interval: 250 });
    await inspector.post("Profiler.start");
  },
  async saveProfile(file) {
    const { profile } = await inspector.post("Profiler.stop");
    await writeFile(file, JSON.stringify(profile));
  },
  load: () => Promise.reject(new Error("This program is not a client")),
};

// A command that fails ends the process with its stack on stderr, and the runner stops there.
process.on("message", async ({ name, argument }: { name: keyof Commands; argument: never }) => {
  process.send?.({ value: await commands[name](argument) });
});
// Even a runner that was killed leaves nothing behind.
process.on("disconnect", () => process.exit(1));
