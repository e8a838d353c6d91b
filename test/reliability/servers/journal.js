// What the servers of one test or one fault case share: a folder, in which they write down what they do.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

/** `{ folder, name, port, … }`, as JSON in the program's one argument. */
export const setup = { name: "server", port: 0, host: "127.0.0.1", ...JSON.parse(process.argv[2]) };

/** Adds a line with this server's name to a file, and gives the number of its lines. */
export function note(file) {
  appendFileSync(join(setup.folder, file), `${setup.name}\n`);
  return read(file).split("\n").length - 1;
}

export function read(file) {
  const path = join(setup.folder, file);
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/** Waits until this file exists, if one is named. */
export async function waitFor(file) {
  while (file !== undefined && read(file) === undefined) await setTimeout(10);
}
