import { appendFileSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { kill, times } from "../reliability/stage.js";
import { modernRequest } from "../support/clients.js";
import { startGateway } from "../support/processes.js";
import { linesIn, openBank, sha256 } from "./stage.js";

const MOST_CALLS = 5000;
const hashOf = (id) => sha256(JSON.stringify({ id }));

test("after SIGKILL under load, every reply and every effect has its record, and the chains verify", async () => {
  const bank = await openBank();
  const gateways = await times(2, () => startGateway(bank.config));
  const replied = [];
  let sent = 0;
  const load = times(32, async (worker) => {
    const name = worker % 4 < 2 ? "echo" : "pay";
    while (sent < MOST_CALLS) {
      const id = sent++;
      const request = modernRequest(gateways[worker % 2].url, "tools/call", { name, arguments: { id } });
      const reply = await request.catch(() => undefined);
      if (!reply) return;
      expect(reply.result.isError).toBeUndefined();
      // From inside the load, so that calls are at every stage.
      if (replied.push(id) === 600) for (const gateway of gateways) void kill(gateway);
    }
  });
  await load;
  await Promise.all(gateways.map(({ exited }) => exited));
  expect(replied.length).toBeGreaterThanOrEqual(600);
  expect(replied.length).toBeLessThan(sent);

  const records = linesIn((await bank.audit("export")).stdout).map((line) => JSON.parse(line));
  const hashesOf = (kind) => new Set(records.filter((each) => each.kind === kind).map((each) => each.input_hash));
  const [ended, dispatched] = [hashesOf("call"), hashesOf("dispatch")];
  expect(replied.filter((id) => !ended.has(hashOf(id)))).toEqual([]);
  expect(bank.effects.length).toBeGreaterThan(0);
  expect(bank.effects.filter(({ id }) => !dispatched.has(hashOf(id)))).toEqual([]);
  expect(await bank.verify()).toMatchObject({ code: 0, records: records.length, writers: 2 });

  const [segment] = bank.segments();
  appendFileSync(segment, readFileSync(segment).subarray(0, 200));
  const restarted = await startGateway(bank.config);
  await modernRequest(restarted.url, "tools/call", { name: "note.get" });
  const exported = bank.save("export.jsonl", (await bank.audit("export")).stdout);
  const [ofStore, ofExport, found] = await Promise.all([
    bank.verify(),
    bank.verify(exported),
    bank.audit("list", "--json", "--trace", records[0].trace_id),
  ]);
  expect(ofStore).toMatchObject({ code: 0, records: records.length + 1, writers: 3 });
  expect(ofExport).toMatchObject({ code: 0, records: records.length + 1, writers: 3 });
  expect(JSON.parse(found.stdout)).toContainEqual(records[0]);
});
