import { expect, test } from "vitest";
import { virtualClock } from "../../test/support/virtual-clock.js";
import { createCall } from "../core/call.js";
import { deferred } from "../core/deferred.js";
import { fault, resultOf } from "../core/outcome.js";
import { openMemoryStore } from "../store/memory-store.js";
import { Approvals } from "./approvals.js";

const TTL_MS = 60_000;

function open(inner = async () => resultOf({})) {
  const clock = virtualClock();
  const approvals = new Approvals({ clock, store: openMemoryStore(clock) }, TTL_MS);
  const handle = approvals.layer(() => true)(inner);
  const pay = (amount = 1, id = "ann") =>
    handle(createCall({ method: "tools/call", target: { name: "pay" }, arguments: { amount }, caller: { id } }));
  return { clock, approvals, pay };
}

test("a request that nobody decides on expires", async () => {
  const { clock, approvals, pay } = open();
  const { id } = await pay();
  await clock.advance(TTL_MS);
  expect(await approvals.pending()).toEqual([]);
  expect(await approvals.decide(id, "approved")).toMatchObject({ code: "not_found" });
});

test.each([
  ["approved", TTL_MS - 1, { kind: "result" }],
  ["approved", TTL_MS, { code: "approval_required" }],
  ["rejected", TTL_MS - 1, { code: "denied" }],
  ["rejected", TTL_MS, { code: "approval_required" }],
])("%s, and repeated %i ms after the decision", async (state, delayMs, outcome) => {
  const { clock, approvals, pay } = open();
  const { id } = await pay();
  await clock.advance(TTL_MS / 2);
  await approvals.decide(id, state);
  await clock.advance(delayMs);
  expect(await pay()).toMatchObject(outcome);
});

test("an approval can be taken back until it is used", async () => {
  const { approvals, pay } = open();
  const { id } = await pay();
  await approvals.decide(id, "approved");
  await approvals.decide(id, "rejected");
  expect(await pay()).toMatchObject({ code: "denied" });
});

test("an approval that comes back unused does not undo a later rejection", async () => {
  const [sending, failure] = [deferred(), deferred()];
  const { approvals, pay } = open(() => {
    sending.resolve();
    return failure.promise;
  });
  await approvals.decide((await pay()).id, "approved");
  const first = pay();
  await sending.promise;
  await approvals.decide((await pay()).id, "rejected");
  failure.resolve(fault("unavailable", "Down."));
  await first;
  expect(await pay()).toMatchObject({ code: "denied" });
});

test("one caller cannot bury the queue", async () => {
  const { approvals, pay } = open();
  for (let amount = 1; amount <= 100; amount++) await pay(amount);
  expect([await pay(101), await pay(100), await pay(101, "bob")].map(({ code }) => code)).toEqual([
    "denied",
    "approval_required",
    "approval_required",
  ]);
  expect(await approvals.pending()).toHaveLength(101);
});
