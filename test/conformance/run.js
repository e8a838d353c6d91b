// `npm run conformance [-- kit | gateway | client]`: see docs/conformance.md.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathOf, problemsOf, requirementsOf, runSuite } from "./suite.js";

const RESULTS = pathOf("../../build/conformance");
const SUBJECTS = ["kit", "gateway", "client"];

/** For each revision and side: how many scenarios it requires, and the unscored ones that must pass too. */
const REVISIONS = {
  "2026-07-28": {
    server: {
      required: 37,
      // The suite skips every check of `tasks-status-notifications`, whatever the server does.
      tasks: [9, /^tasks-(?!status-notifications)/],
      unscored: [3, /^json-schema|^http-/],
    },
    client: { required: 32, unscored: [3, /^auth\/client-credentials|^json-schema/] },
  },
  "2025-11-25": {
    server: { required: 30, unscored: [2, /^json-schema|^server-session/] },
    client: { required: 18, unscored: [3, /^auth\/client-credentials|^json-schema/] },
  },
};

/** Runs a script of ours for as long as the work takes, which gets the URL that it prints. */
async function whileServing(args, work) {
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit");
  let stderr = "";
  child.stderr.on("data", (text) => {
    stderr += text;
  });
  try {
    for await (const line of createInterface(child.stdout)) {
      const url = /http:\/\/\S+/.exec(line)?.[0];
      if (url) return await work(url);
    }
    throw new Error(`${args[0]} ended before it served:\n${stderr}`);
  } finally {
    child.kill();
    await exited;
  }
}

function run(subject, revision) {
  const folder = join(RESULTS, `${subject}-${revision}`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  const suite = (...args) => runSuite([...args, "--requirements", revision], folder);
  if (subject === "client") {
    const relay = `"${process.execPath}" "${pathOf("relay.js")}"`;
    // The limit includes a scenario's wait for its turn.
    return whileServing([pathOf("mesh-client.js")], (url) =>
      suite("client", "--command", `${relay} ${url}`, "--timeout", "120000"),
    );
  }
  const testServer = (url) => suite("server", "--url", url);
  return whileServing([pathOf("fixture-server.js")], (url) => {
    if (subject === "kit") return testServer(url);
    const config = join(folder, "capmesh.json");
    const servers = { kit: { url, namespace: "", required: true } };
    writeFileSync(config, JSON.stringify({ servers, state: "memory", listen: { port: 0, drain: "100ms" } }));
    return whileServing([pathOf("../../dist/cli/main.js"), "serve", "--config", config], testServer);
  });
}

function report(subject, revision, results) {
  const side = subject === "client" ? "client" : "server";
  const requirements = requirementsOf(revision);
  const unscored = requirements.not_scored.filter(({ leg }) => leg === side).map(({ scenario }) => scenario);
  const { required, ...others } = REVISIONS[revision][side];
  const groups = [
    ["required", required, requirements[side]],
    ...Object.entries(others).map(([label, [count, names]]) => [
      label,
      count,
      unscored.filter((name) => names.test(name)),
    ]),
  ];
  const problems = [];
  const counts = groups.map(([label, count, names]) => {
    const found = names.map((name) => problemsOf(results.get(name)).map((problem) => `${name}: ${problem}`));
    problems.push(...found.flat());
    if (names.length !== count) problems.push(`The suite has ${names.length} ${label} scenarios, not ${count}.`);
    return `${label} ${found.filter((each) => each.length === 0).length}/${count}`;
  });
  console.log([`${subject.padEnd(8)} ${revision}  ${counts.join("  ")}`, ...problems].join("\n    "));
  if (problems.length > 0) process.exitCode = 1;
}

const subjects = process.argv.length > 2 ? process.argv.slice(2) : SUBJECTS;
if (!subjects.every((subject) => SUBJECTS.includes(subject))) throw new Error(`Choose from ${SUBJECTS.join(", ")}`);

// The server scenarios mostly wait, so they run together. The start of the clients would starve their short timeouts.
for (const batch of [subjects.filter((each) => each !== "client"), subjects.filter((each) => each === "client")]) {
  const runs = batch.flatMap((subject) => Object.keys(REVISIONS).map((revision) => [subject, revision]));
  const results = await Promise.all(runs.map((each) => run(...each)));
  for (const [index, each] of runs.entries()) report(...each, results[index]);
}
if (process.exitCode) console.log(`Every check is in ${RESULTS}`);
