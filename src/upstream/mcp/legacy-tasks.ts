import { type Call, createCall } from "../../core/call.js";
import { asObject, asString, EMPTY, type JsonObject } from "../../core/json.js";
import type { Outcome } from "../../core/outcome.js";
import type { Peer } from "./peer.js";

/** Runs a tool that a 2025 server offers only as a task, so that to the caller it is one long call with progress. */
export class LegacyTasks {
  readonly #peer: Peer;
  readonly #running = new Map<unknown, { call: Call; updates: number }>();

  constructor(peer: Peer) {
    this.#peer = peer;
  }

  isNeededFor(call: Call): boolean {
    return asObject(call.provider?.contract?.definition.execution).taskSupport === "required";
  }

  async run(call: Call): Promise<Outcome> {
    const started = await this.#peer.request({ ...call, params: { ...call.params, task: {} } }, "legacy");
    const taskId = started.kind === "result" ? asString(asObject(started.result.task).taskId) : undefined;
    if (taskId === undefined) return started;

    this.#running.set(taskId, { call, updates: 0 });
    const outcome = await this.#peer.request(
      { ...call, method: "tasks/result", name: taskId, params: EMPTY },
      "legacy",
    );
    this.#running.delete(taskId);
    if (outcome.kind !== "fault" || outcome.delivery === "answered") return outcome;
    if (outcome.code === "cancelled") {
      void this.#peer.request(createCall({ method: "tasks/cancel", name: taskId, caller: call.caller }), "legacy");
    }
    // The task has started, however the request for its result fared.
    return { ...outcome, delivery: "unknown" };
  }

  onStatus({ taskId, statusMessage }: Readonly<JsonObject>): void {
    const task = this.#running.get(taskId);
    task?.call.notify({
      method: "notifications/progress",
      params: { progress: ++task.updates, message: statusMessage },
    });
  }
}
