import type { Call } from "../../core/call.js";
import { digest } from "../../core/digest.js";
import type { Handler } from "../../core/handler.js";
import type { LedgerEntry } from "../../core/ledger-store.js";
import type { Outcome, TaskStart } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { LedgerSettings } from "../../core/settings.js";
import type { Table } from "../../core/store.js";
import { endOfTask } from "../task-end.js";
import { ended, unknown } from "./entries.js";

/** Ends the entry of a write that became a task, when a call about that task tells how it went. */
export class TaskClaims {
  readonly #runtime: Runtime;
  readonly #settings: LedgerSettings;
  /** Ledger entries' ids, by task. */
  readonly #entries: Table<string>;

  constructor(runtime: Runtime, settings: LedgerSettings) {
    this.#runtime = runtime;
    this.#settings = settings;
    this.#entries = runtime.store.table("task-claims");
  }

  async remember(call: Call, { task, attempts }: TaskStart, entry: LedgerEntry): Promise<void> {
    const expiresAt = this.#runtime.clock.now() + this.#settings.retainMs;
    const key = keyOf(call, attempts.at(-1)?.provider, task.taskId);
    await this.#entries.update(key, () => ({ value: entry.id, expiresAt })).catch(this.#logFailure);
  }

  async observe(inner: Handler, call: Call): Promise<Outcome> {
    const { holdMs } = this.#settings;
    if (call.method === "tasks/cancel") {
      await this.#change(call, (entry, now) => unknown(entry, "Its task was given up before it ended.", now, holdMs));
    }
    const outcome = await inner(call);
    const end = call.method === "tasks/get" && outcome.kind === "result" ? endOfTask(outcome.result) : undefined;
    if (end) await this.#change(call, (entry, now) => ended(entry, undefined, end, now, this.#settings));
    return outcome;
  }

  async #change(call: Call, change: (entry: LedgerEntry, now: number) => LedgerEntry | undefined): Promise<void> {
    const { store, clock } = this.#runtime;
    try {
      const id = await this.#entries.get(keyOf(call, call.pin, call.params.taskId));
      if (id === undefined) return;
      await store.ledger.transact((rows) => {
        const entry = rows.get(id);
        const isThisTask = entry?.outcome?.kind === "task" && entry.outcome.task.taskId === call.params.taskId;
        if (!entry || !(isThisTask || entry.state === "unknown")) return;
        const next = change(entry, clock.now());
        if (next) rows.put(next);
        else rows.delete(id);
      });
    } catch (error) {
      this.#logFailure(error);
    }
  }

  /** The entry then goes on pointing to the task, where a duplicate finds the same end. */
  readonly #logFailure = (err: unknown): void =>
    this.#runtime.logger.error({ err }, "Cannot record a task in the ledger.");
}

function keyOf({ caller, target }: Call, provider: string | undefined, taskId: unknown): string {
  return digest([caller.id, target?.name, provider ?? null, taskId]);
}
