import { availableParallelism, cpus } from "node:os";
import { FACES } from "./faces.js";
import { measure } from "./measure.js";
import { readOptions } from "./options.js";
import { HEADER, LEGEND, rowOf } from "./report.js";
import { summarize } from "./summary.js";

const options = readOptions();
const { callers, payload, upstream, rounds, seconds } = options;
const machine = { cpu: cpus()[0]?.model, cores: availableParallelism(), os: process.platform, node: process.version };
const print = (...lines: string[]) => options.json || console.log(lines.join("\n"));

print(
  `${machine.cpu}, ${machine.cores} cores, ${machine.os}, Node ${machine.node}`,
  `Callers: ${callers}. Payload: ${payload} B. Upstream: ${upstream}. API key: ${options.key ? "yes" : "no"}. Rounds: ${rounds} of ${seconds} s.`,
  "",
  ...HEADER,
);

const results = [];
for (const face of options.faces) {
  for (const era of options.era) {
    const contenders = summarize(await measure(FACES[face], era, options));
    results.push({ face, era, contenders });
    print(...contenders.map((summary) => rowOf(face, era, summary)));
  }
}

print("", ...LEGEND, ...results.flatMap(({ contenders }) => contenders.flatMap(({ profile }) => profile ?? [])));
if (options.json) console.log(JSON.stringify({ machine, options, results }, undefined, 2));
