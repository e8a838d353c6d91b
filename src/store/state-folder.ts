import { chmodSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** Makes sure of the folder, and returns the path of a file in it that only the owner can read. */
export function privateFile(folder: string, name: string): string {
  // A folder that the user made may hold other things, so only a new one is closed off and hidden from git whole.
  const isNew = mkdirSync(folder, { recursive: true, mode: 0o700 }) !== undefined;
  const ignoreFile = join(folder, ".gitignore");
  if (!existsSync(ignoreFile)) writeFileSync(ignoreFile, isNew ? "*\n" : "/.gitignore\n/*.capmesh*\n");
  const path = join(folder, `${name}.capmesh`);
  // Closing any descriptor of a database drops this process's locks on it, so one that exists is not opened here.
  if (!existsSync(path)) writeFileSync(path, "", { flag: "a", mode: 0o600 });
  chmodSync(path, 0o600);
  return path;
}
