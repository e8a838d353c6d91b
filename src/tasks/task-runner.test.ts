import { expect, test } from "vitest";
import { recordingLogger } from "../../test/support/mesh.js";
import { virtualClock } from "../../test/support/virtual-clock.js";
import { createCall } from "../core/call.js";
import { openMemoryStore } from "../store/memory-store.js";
import { RETAIN_MS } from "./task-record.js";
import { TaskRunner } from "./task-runner.js";

const CALL = createCall({ method: "tools/call", name: "t" });

/** Processes on one store. Each has timers of its own, so one that is no longer advanced is as good as dead. */
function cluster(work) {
  const time = { now: 0 };
  const clockOf = () => ({ ...virtualClock(), now: () => time.now });
  const store = openMemoryStore(clockOf());
  const spawn = async () => {
    const clock = clockOf();
    const runner = new TaskRunner({ clock, store, logger: recordingLogger() }, work);
    await clock.advance(0);
    const get = (taskId, caller) => runner.handle(createCall({ method: "tasks/get", params: { taskId }, caller }));
    return { runner, clock, get };
  };
  return { time, spawn };
}

test("a task that takes its process down each time is given up", async () => {
  let runs = 0;
  const { time, spawn } = cluster(() => new Promise(() => runs++));
  let process = await spawn();
  const { taskId } = (await process.runner.start(CALL, true)).task;
  for (let crashes = 0; crashes < 6; crashes++) {
    time.now += 60_000;
    process = await spawn();
  }
  expect(runs).toBe(4);
  expect((await process.get(taskId)).result).toMatchObject({ status: "failed" });
});

test("a task is its caller's alone, fails if its question is never answered, and is then dropped", async () => {
  const { time, spawn } = cluster((call) => call.ask({ method: "roots/list" }, "q"));
  const { runner, clock, get } = await spawn();
  const { taskId } = (await runner.start(CALL, false)).task;
  expect(await get(taskId, { id: "other" })).toMatchObject({ code: "not_found" });

  time.now += RETAIN_MS + 1;
  await clock.advance(1000);
  expect((await get(taskId)).result).toMatchObject({
    status: "failed",
    statusMessage: expect.stringContaining("not answered"),
  });
  time.now += RETAIN_MS + 1;
  expect(await get(taskId)).toMatchObject({ code: "not_found" });
});
