import { expect, test } from "vitest";
import { runSchedule } from "./schedule.js";

/** `.ci/full` runs 100,000. FIRST_SEED with SCHEDULES=1 runs one again. */
const SCHEDULES = Number(process.env.SCHEDULES ?? 1500);
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);

test(`${SCHEDULES} random schedules of faults break no promise`, { timeout: 60_000 + SCHEDULES * 50 }, async () => {
  const broken = [];
  const endings = new Set();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SCHEDULES && broken.length < 10; seed++) {
    const { violations, outcomes } = await runSchedule(seed).catch((cause) => {
      throw new Error(`Seed ${seed} failed`, { cause });
    });
    if (violations.length > 0) broken.push(`seed ${seed}: ${violations.join("; ")}`);
    for (const { kind, code } of outcomes) endings.add(code ?? kind);
  }
  expect(broken).toEqual([]);
  const usual = ["result", "outcome_unknown", "unavailable", "timeout", "cancelled"];
  expect([...endings]).toEqual(expect.arrayContaining(SCHEDULES >= 1000 ? usual : []));
});

test("a write stays unknown when a kit that has lost its disk refuses the resend's requestState", async () => {
  const { violations, outcomes } = await runSchedule(51_148);
  expect([violations, outcomes[0].code]).toEqual([[], "outcome_unknown"]);
});

test("the simulation notices a resend to a server that only claims to keep a ledger", async () => {
  const violations = new Set();
  for (let seed = 1; seed <= 100; seed++) {
    for (const violation of (await runSchedule(seed, { claimedLedger: "none" })).violations) violations.add(violation);
  }
  expect([...violations].sort()).toEqual(["a write had two effects", "a write was delivered twice outside one ledger"]);
});
