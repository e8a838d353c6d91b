// What is measured, as data. Another peer or face is one more entry, and the program that it names.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Program } from "./processes.js";
import { callersOf, SERVER, type Setup } from "./setup.js";

export interface Contender {
  readonly name: string;
  program(setup: Setup, folder: string): Program;
  /** capmesh's goal against this peer, as a ratio of calls per CPU-second. */
  readonly goal?: number;
  readonly needsHttpUpstream?: boolean;
}

export interface Face {
  /** A server is called by a load process. A client makes its own calls. */
  readonly role: "server" | "client";
  readonly hasUpstream: boolean;
  readonly capmesh: Contender;
  readonly peers: readonly Contender[];
}

const CLI = fileURLToPath(new URL("dist/cli/main.js", import.meta.resolve("capmesh/package.json")));

export function script(name: string): (setup: Setup) => Program {
  return (setup) => [fileURLToPath(new URL(`${name}.js`, import.meta.url)), JSON.stringify(setup)];
}

function capmeshServe(setup: Setup, folder: string): Program {
  const config = join(folder, "capmesh.json");
  writeFileSync(config, JSON.stringify({ servers: { [SERVER]: setup.target }, callers: callersOf(setup) }));
  return [CLI, "serve", "--config", config, "--port", "0"];
}

export const FACES = {
  gateway: {
    role: "server",
    hasUpstream: true,
    capmesh: { name: "capmesh serve", program: capmeshServe },
    peers: [
      { name: "SDK proxy", program: script("servers/sdk-proxy"), goal: 12 },
      { name: "byte proxy", program: script("servers/byte-proxy"), needsHttpUpstream: true },
    ],
  },
  library: {
    role: "client",
    hasUpstream: true,
    capmesh: { name: "mesh.call", program: script("clients/mesh") },
    peers: [{ name: "SDK client", program: script("clients/sdk"), goal: 7 }],
  },
  langchain: {
    role: "client",
    hasUpstream: true,
    capmesh: { name: "capmesh tool", program: script("clients/mesh-tool") },
    peers: [{ name: "mcp-adapters", program: script("clients/adapter-tool"), goal: 5 }],
  },
  kit: {
    role: "server",
    hasUpstream: false,
    capmesh: { name: "capmesh kit", program: script("servers/kit") },
    peers: [
      { name: "SDK server", program: script("servers/sdk"), goal: 8 },
      { name: "bare server", program: script("servers/upstream") },
    ],
  },
} satisfies Record<string, Face>;

export type FaceName = keyof typeof FACES;
