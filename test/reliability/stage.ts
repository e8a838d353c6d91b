import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT, tempFolder } from "../support/files.js";
import { startServing } from "../support/processes.js";

/** Servers for the running test, and what they have written down. servers/ says what each does. */
export function openStage() {
  const folder = tempFolder();
  const entry = (program, setup) => ({
    command: process.execPath,
    args: [join(ROOT, `test/reliability/servers/${program}.js`), JSON.stringify({ folder, ...setup })],
  });
  const serve = async (program, setup = {}) => {
    const server = await startServing(entry(program, setup));
    const port = Number(new URL(server.url).port);
    const restart = async (changes = {}) => {
      await kill(server);
      return serve(program, { ...setup, port, ...changes });
    };
    return Object.assign(server, { port, restart });
  };
  const linesOf = (file) =>
    existsSync(join(folder, file)) ? readFileSync(join(folder, file), "utf8").split("\n").slice(0, -1) : [];
  const put = (file, text = "") => {
    writeFileSync(join(folder, "draft"), text);
    renameSync(join(folder, "draft"), join(folder, file));
  };
  return {
    folder,
    entry,
    plain: (name = "a", setup = {}) => serve("plain", { name, ...setup }),
    kit: (name = "kit", setup = {}) => serve("kit", { name, ...setup }),
    lossyLinkTo: ({ url }) => serve("lossy-link", { target: url }),
    script: (name, script) => put(`${name}.json`, JSON.stringify(script)),
    /** Lets the calls go on that wait for this file. */
    open: (file) => put(file),
    /** The servers at which the call with this id arrived, or had its effect: one name for each time. */
    arrivals: (id) => linesOf(`arrival-${id}`),
    effects: (id) => linesOf(`effect-${id}`),
  };
}

export async function kill({ child, exited }) {
  child.kill("SIGKILL");
  await exited;
}

/** The MeshError with which a call has to end. */
export const faultOf = (call) =>
  call.then(
    (result) => expect.unreachable(`The call gave ${JSON.stringify(result)}`),
    (error) => error,
  );

export const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

export const replicasOf = (mesh) => mesh.status().flatMap(({ replicas }) => replicas);
