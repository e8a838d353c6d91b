import { expect, test } from "vitest";
import { virtualClock } from "../../test/support/virtual-clock.js";
import { createCall } from "../core/call.js";
import { MAX_SUSPENDED_CALLS, QUESTION_TTL_MS } from "../core/limits.js";
import { resultOf } from "../core/outcome.js";
import { suspend } from "./suspend.js";

const QUESTION = { method: "roots/list" };

/** The layer over a server that asks two questions at once, and returns their answers. */
function asking() {
  const clock = virtualClock();
  const running = [];
  const handle = suspend(clock)(async (call) => {
    running.push(call);
    return resultOf({ answers: await Promise.all(["a", "b"].map((key) => call.ask(QUESTION, key))) });
  });
  const send = (params) => handle(createCall({ method: "tools/call", clientCapabilities: { roots: {} }, params }));
  return { clock, running, send };
}

test("questions go out together, and those left unanswered go out again", async () => {
  const { running, send } = asking();
  const { state: requestState, questions } = await send();
  expect(questions).toEqual({ a: QUESTION, b: QUESTION });
  expect((await send({ requestState, inputResponses: { b: { n: 2 }, c: {} } })).questions).toEqual({ a: QUESTION });
  const { result } = await send({ requestState, inputResponses: { a: { n: 1 } } });
  expect(result.answers).toEqual([{ result: { n: 1 } }, { result: { n: 2 } }]);
  expect(running).toHaveLength(1);
});

test("waiting calls are capped, and are cancelled when their clients do not come back", async () => {
  const { clock, running, send } = asking();
  const [{ state: requestState }] = await Promise.all(Array.from({ length: MAX_SUSPENDED_CALLS }, () => send()));
  expect((await send()).result.answers[0].error.message).toContain("Too many");

  await clock.advance(QUESTION_TTL_MS);
  expect(running[0].cancellation.cancelled).toBe(true);
  expect(await send({ requestState })).toMatchObject({ code: "outcome_unknown" });
  expect((await send()).kind).toBe("input");
});
