import { createHash } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { tempFolder } from "../support/files.js";
import { openKit, openMesh } from "../support/mesh.js";
import { capmesh } from "../support/processes.js";

export const sha256 = (text) => createHash("sha256").update(text).digest("hex");
export const linesIn = (text) => text.split("\n").slice(0, -1);
export const textOfLines = (lines) => lines.map((line) => `${line}\n`).join("");

/** A kit server in this process, the config of a mesh in front of it, and the `audit` command on that mesh's state. */
export async function openBank(config = {}) {
  const folder = tempFolder();
  const state = join(folder, "state");
  const effects = [];
  const act = async (args) => {
    effects.push(args);
    await bank.gate;
    return "done";
  };
  const tools = [
    { name: "echo", effect: "read", run: (args) => args },
    { name: "note.get", effect: "read", run: () => "a note" },
    { name: "pay", run: act },
    { name: "put", run: act },
    { name: "fail", effect: "read", run: () => Promise.reject(new Error("no")) },
  ];
  const kit = await openKit({ tools });
  const servers = { bank: { url: kit.url, namespace: "", share: "all" } };
  const audit = (...args) => capmesh(["audit", ...args, "--state", state]);
  const segments = () =>
    readdirSync(join(state, "audit.capmesh"))
      .filter((name) => name.endsWith(".jsonl"))
      .sort()
      .map((name) => join(state, "audit.capmesh", name));
  const bank = {
    folder,
    state,
    effects,
    audit,
    segments,
    /** Calls with an effect end only once this has resolved. */
    gate: undefined,
    config: { servers, state, capabilities: { put: { effect: "idempotent" } }, ...config },
    mesh: (changes) => openMesh({ ...bank.config, ...changes }),
    records: () => segments().flatMap((file) => linesIn(readFileSync(file, "utf8")).map((line) => JSON.parse(line))),
    save(name, content) {
      writeFileSync(join(folder, name), content);
      return join(folder, name);
    },
    async verify(...args) {
      const { code, stdout, stderr } = await audit("verify", "--json", ...args);
      expect(stderr).toBe("");
      return { code, ...JSON.parse(stdout) };
    },
  };
  return bank;
}

/** Gives each record the hashes that fit it, as docs/audit.md defines them. */
export function rehashed(lines) {
  let last = JSON.parse(lines[0]).prev_hash;
  return lines.map((line) => {
    const hashed = `${line.slice(0, line.lastIndexOf(',"prev_hash"'))},"prev_hash":"${last}"`;
    last = sha256(hashed);
    return `${hashed},"hash":"${last}"}`;
  });
}
