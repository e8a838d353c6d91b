import { expect, test } from "vitest";
import { virtualClock } from "../../test/support/virtual-clock.js";
import { LOCAL } from "../core/caller.js";
import { MAX_CLIENT_SESSIONS } from "../core/limits.js";
import { ClientSession } from "./client-session.js";
import { SessionTable } from "./session-table.js";

test("past the cap the session that was idle longest ends, and none is another caller's", () => {
  const clock = virtualClock();
  const table = new SessionTable(clock);
  const open = () => new ClientSession({}, LOCAL, clock);
  const sessions = Array.from({ length: MAX_CLIENT_SESSIONS }, open);
  const [first, second] = sessions.map((session) => table.add(session));
  table.get(first, LOCAL);

  table.add(open());

  expect(sessions.flatMap(({ ended }, index) => (ended.cancelled ? [index] : []))).toEqual([1]);
  expect(table.get(second, LOCAL)).toBeUndefined();
  expect(table.get(first, LOCAL)).toBe(sessions[0]);
  expect(table.get(first, { id: "other" })).toBeUndefined();
});
