// Prints how long a large audit takes to verify and to search. The argument, if any, is the number of records.
import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createMesh } from "capmesh";
import { onExit } from "signal-exit";
import { ECHO } from "../echo.js";
import { SERVER, type Setup } from "../setup.js";

const RECORDS = Number(process.argv[2] ?? 1_000_000);
const CALLERS = 32;
const SEARCHES = 9;
const VERIFY_GOAL_MS = 20_000;
const SEARCH_GOAL_MS = 50;
/** Memory counts as constant if ten times the records take less than this many times as much. */
const GROWTH_GOAL = 1.25;

if (!Number.isInteger(RECORDS / 10) || RECORDS < 100) {
  console.error("The number of records must be a multiple of 10, from 100 up.");
  process.exit(2);
}

const CLI = fileURLToPath(new URL("cli/main.js", import.meta.resolve("capmesh")));
const PEAK_MEMORY = new URL("peak-memory.js", import.meta.url).href;
const UPSTREAM = fileURLToPath(new URL("../servers/upstream.js", import.meta.url));

// It would send the records to the user's own state.
delete process.env.CAPMESH_STATE;
const state = mkdtempSync(join(tmpdir(), "capmesh-bench-"));
onExit(() => rmSync(state, { recursive: true, force: true, maxRetries: 3 }));

/** The traces to look for, by the number of their call. They are spread evenly, from the oldest record on. */
const traces = new Map(
  Array.from({ length: SEARCHES }, (_, at) => [Math.floor((at * RECORDS) / SEARCHES), randomBytes(16).toString("hex")]),
);
const setup: Setup = { era: "modern", stdio: true };
const upstream = { command: process.execPath, args: [UPSTREAM, JSON.stringify(setup)] };
const mesh = await createMesh({ servers: { [SERVER]: upstream }, state });
let calls = 0;

async function callUpTo(count: number): Promise<void> {
  const caller = async () => {
    while (calls < count) {
      const id = calls++;
      const trace = traces.get(id);
      const meta = trace ? { traceparent: `00-${trace}-0123456789abcdef-00` } : undefined;
      await mesh.call(`${SERVER}_${ECHO.name}`, { id, text: "audit" }, { session: `session-${id >> 6}`, meta });
    }
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
}

function runNode(args: readonly string[]) {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: "utf8" });
  if (status !== 0) throw new Error(`node ${args.join(" ")} failed.\n${stdout}${stderr}`);
  return { ms: performance.now() - start, stdout, stderr };
}

function verify() {
  const { ms, stdout, stderr } = runNode(["--import", PEAK_MEMORY, CLI, "audit", "verify", "--json", "--state", state]);
  if (JSON.parse(stdout).records !== calls) throw new Error(`Expected ${calls} records: ${stdout}`);
  return { ms, peakMiB: Number(stderr) / 1024 };
}

async function timeSearches(search: (trace: string) => Promise<{ trace_id?: string }[]>): Promise<number[]> {
  const times: number[] = [];
  for (const trace of traces.values()) {
    const start = performance.now();
    const found = await search(trace);
    times.push(performance.now() - start);
    if (found.length !== 1 || found[0]?.trace_id !== trace) throw new Error(`The trace ${trace} was not found`);
  }
  return times;
}

const median = (times: readonly number[]) => [...times].sort((a, b) => a - b)[times.length >> 1] as number;
const spread = (times: readonly number[]) =>
  `${median(times).toFixed(1)} ms (slowest ${Math.max(...times).toFixed(1)})`;
const row = (...cells: string[]) =>
  console.log(`| ${[46, 28, 18, 6].map((width, at) => (cells[at] ?? "").padEnd(width)).join(" | ")} |`);

function judged(title: string, figure: string, goal: string, isMet: boolean): void {
  row(title, figure, goal, isMet ? "met" : "missed");
  if (!isMet) process.exitCode = 1;
}

console.log(`${cpus()[0]?.model}, ${availableParallelism()} cores, ${process.platform}, Node ${process.version}\n`);
await callUpTo(RECORDS / 10);
const small = verify();
await callUpTo(RECORDS);
const queries = await timeSearches((trace) => mesh.audit({ trace }));
await mesh.close();
const large = verify();
const commands = await timeSearches(async (trace) =>
  JSON.parse(runNode([CLI, "audit", "list", "--json", "--state", state, "--trace", trace]).stdout),
);
const starts = Array.from({ length: SEARCHES }, () => runNode(["--eval", ""]).ms);

const folder = join(state, "audit.capmesh");
const bytes = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
const [few, many] = [RECORDS / 10, RECORDS].map((count) => `${count.toLocaleString("en")} records`);
row("What", "Figure", "Goal", "Result");
row("---", "---", "---", "---");
row("Size on disk, with the index", `${Math.round(bytes / RECORDS)} bytes a record`);
judged(
  `Verify ${many}`,
  `${(large.ms / 1000).toFixed(1)} s`,
  `under ${VERIFY_GOAL_MS / 1000} s`,
  large.ms < VERIFY_GOAL_MS,
);
row(`Peak memory, verifying ${few}`, `${small.peakMiB.toFixed(0)} MiB`);
judged(
  `Peak memory, verifying ${many}`,
  `${large.peakMiB.toFixed(0)} MiB`,
  `under ${GROWTH_GOAL} × that`,
  large.peakMiB < small.peakMiB * GROWTH_GOAL,
);
judged(
  "Find one trace: the query, in process",
  spread(queries),
  `under ${SEARCH_GOAL_MS} ms`,
  median(queries) < SEARCH_GOAL_MS,
);
row("Find one trace: the whole command", spread(commands));
row("Of that, starting Node", spread(starts));
console.log(
  `\nEach record is of a real call through the library. Searches: the median of ${SEARCHES}. The files are in the page cache.`,
);
