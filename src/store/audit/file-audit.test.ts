import { readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { tempFolder } from "../../../test/support/files.js";
import { virtualClock } from "../../../test/support/virtual-clock.js";
import { chain, NO_HASH } from "../../audit/line.js";
import { queryAudit } from "../../audit/query.js";
import { eventFields } from "../../audit/records.js";
import { verifyAudit } from "../../audit/verify.js";
import { fileAudit } from "./file-audit.js";

const ROLL_MS = 1000;

function openAudit() {
  const [state, clock] = [tempFolder(), virtualClock()];
  const store = fileAudit(state, clock);
  const sink = store.sinkFor("w", ROLL_MS);
  const folder = join(state, "audit.capmesh");
  let head = { writer: "w", seq: 0, hash: NO_HASH };
  const append = (kind, details) => {
    const entries = details.map((each) => ({ fields: eventFields(kind, each, clock.now()), trace: each.trace_id }));
    const next = chain(head, entries);
    sink.append(next.lines, head.seq + 1, entries);
    head = next.head;
    return head;
  };
  const files = (ending) =>
    readdirSync(folder)
      .filter((name) => name.endsWith(ending))
      .sort()
      .map((name) => join(folder, name));
  return { store, sink, clock, append, files };
}

test("a search finds all of a trace, whatever the batches and however much of the index is left", async () => {
  const batches = fc.array(fc.tuple(fc.integer({ min: 1, max: 300 }), fc.boolean()), { minLength: 1, maxLength: 8 });
  const property = fc.asyncProperty(batches, fc.nat(100), async (sizes, keptPercent) => {
    const { store, sink, clock, append, files } = openAudit();
    const traces = [];
    for (const [size, isLater] of sizes) {
      const batch = Array.from({ length: size }, (_, at) => `${(traces.length + at) % 400}`);
      append(
        "call",
        batch.map((trace_id) => ({ trace_id, note: "é" })),
      );
      traces.push(...batch);
      if (isLater) await clock.advance(ROLL_MS);
    }
    await sink.close();
    const expected = traces.flatMap((trace, at) => (trace === traces.at(-1) ? [at + 1] : []));
    const found = async () => (await queryAudit(store, { trace: traces.at(-1) })).map(({ seq }) => seq);
    expect(await found()).toEqual(expected);
    for (const file of files(".index")) {
      const index = readFileSync(file);
      writeFileSync(file, index.subarray(0, (index.length * keptPercent) / 100));
    }
    expect(await found()).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test("retention goes by the records' times, and a removal that broke off still verifies", async () => {
  const { store, sink, clock, append, files } = openAudit();
  const heads = [];
  for (let segment = 0; segment < 3; segment++) {
    heads.push(append("call", [{}, {}]));
    await clock.advance(ROLL_MS);
  }
  for (const file of files(".jsonl")) utimesSync(file, 1, 1);
  const before = clock.now() - ROLL_MS;
  const expired = await store.expired(before);
  expect(expired.lastLines.map((line) => JSON.parse(line).seq)).toEqual([4]);

  append("retention", [{ before: new Date(before).toISOString(), cuts: [heads[1]] }]);
  await sink.close();
  rmSync(files(".jsonl")[0]);
  expect(await verifyAudit(store.lines(), [])).toMatchObject({ records: 5, problem: undefined });
  await expired.remove();
  expect(await verifyAudit(store.lines(), [])).toMatchObject({ records: 3, problem: undefined });
  rmSync(files(".jsonl")[0]);
  expect((await verifyAudit(store.lines(), [])).problem).toMatchObject({ audit_id: "w-7" });
});
