// Prints how capmesh and the adapter fare when servers fail. Arguments, if any, choose the rows whose title holds one.
import { availableParallelism, cpus } from "node:os";
import type { Case, Contender, Finding } from "./case.js";
import { ADAPTER_SETUP, openAdapter, openMesh } from "./clients.js";
import { REPLICA_CASES } from "./replica-cases.js";
import { Stage } from "./stage.js";
import { WRITE_CASES } from "./write-cases.js";

const CASES = [...REPLICA_CASES, ...WRITE_CASES];
const CAPMESH: Contender = { name: "capmesh", hasGateway: true, open: openMesh };
const ADAPTER: Contender = { name: "adapter", hasGateway: false, open: openAdapter };
const CASE_LIMIT_MS = 90_000;

const widest = (texts: readonly string[]) => Math.max(...texts.map(({ length }) => length));
const WIDTHS = [widest(CASES.map(({ title }) => title)), widest(CASES.map(({ goal }) => goal)), 7, 54, 6];
const row = (...cells: string[]) => `| ${WIDTHS.map((width, at) => (cells[at] ?? "").padEnd(width)).join(" | ")} |`;

async function findingOf({ title, run }: Case, contender: Contender): Promise<Finding> {
  const stage = new Stage();
  // The stage's processes end with this one.
  const limit = setTimeout(() => {
    console.error(`"${title}" did not end for ${contender.name}.`);
    process.exit(1);
  }, CASE_LIMIT_MS);
  try {
    return await run(stage, contender);
  } finally {
    await stage.close();
    clearTimeout(limit);
  }
}

// The adapter's legacy session hangs every request on one signal, and Node would warn at each after the 1500th.
process.removeAllListeners("warning").on("warning", (warning) => {
  if (warning.name !== "MaxListenersExceededWarning") console.error(warning);
});

const words = process.argv.slice(2);
const chosen = CASES.filter(({ title }) => words.length === 0 || words.some((word) => title.includes(word)));
if (chosen.length === 0) {
  console.error(`No case's title holds ${words.join(" or ")}.`);
  process.exit(2);
}

console.log(`${cpus()[0]?.model}, ${availableParallelism()} cores, ${process.platform}, Node ${process.version}\n`);
console.log(row("Case", "Goal", "Client", "What happened", "Result"));
console.log(row(...WIDTHS.map((width) => "-".repeat(width))));
for (const each of chosen) {
  for (const contender of [CAPMESH, ADAPTER]) {
    const { text, isGoalMet } = await findingOf(each, contender);
    const [title, goal] = contender === CAPMESH ? [each.title, each.goal] : ["", ""];
    console.log(row(title, goal, contender.name, text, isGoalMet ? "met" : "missed"));
    if (contender === CAPMESH && !isGoalMet) process.exitCode = 1;
  }
}
console.log(["", "capmesh: default settings. Effects are counted at the server.", ...ADAPTER_SETUP].join("\n"));
