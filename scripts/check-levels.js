// Fails if a folder under src/ imports from its own level or a higher one. Biome checks for cycles between files.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";

const LEVELS = [
  ["core"],
  ["schema", "store", "wire"],
  ["upstream", "listener", "auth", "audit", "telemetry", "catalog", "routing", "layers", "tasks"],
  ["mesh"],
  ["langgraph", "server"],
  ["gateway"],
  ["cli", "index.ts"],
];

const root = process.argv[2] ?? "src";
const folderOf = (path) => path.split(sep)[0];
const levelOf = (folder) => LEVELS.findIndex((folders) => folders.includes(folder));

function problemsOf(file) {
  const folder = folderOf(file);
  if (levelOf(folder) < 0) return [`${file}: ${folder} has no level`];
  const imports = readFileSync(join(root, file), "utf8").matchAll(/(?:from|import)\s*\(?\s*"(\.[^"]+)"/g);
  return [...imports]
    .map(([, specifier]) => folderOf(join(dirname(file), specifier)))
    .filter((imported) => imported !== folder && !(levelOf(imported) >= 0 && levelOf(imported) < levelOf(folder)))
    .map((imported) => `${file} imports from ${imported}, which is not on a lower level than ${folder}`);
}

const files = readdirSync(root, { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));
const problems = files.flatMap(problemsOf);
console.log(problems.join("\n") || `Import levels hold in ${files.length} files.`);
process.exitCode = problems.length > 0 ? 1 : 0;
