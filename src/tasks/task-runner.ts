import { randomUUID } from "node:crypto";
import { type Call, createCall } from "../core/call.js";
import { Cancellation } from "../core/cancellation.js";
import { type Timer, within } from "../core/clock.js";
import { asObject, EMPTY, type JsonObject } from "../core/json.js";
import type { Answer } from "../core/messages.js";
import { fault, messageOf, NO_ATTEMPTS, type Outcome, resultOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { Table } from "../core/store.js";
import { Leases } from "../store/leases.js";
import { INTERNAL_ERROR } from "../wire/json-rpc.js";
import {
  GIVEN_UP,
  INTERRUPTED,
  RETAIN_MS,
  type TaskEnd,
  type TaskRecord,
  taskView,
  UNANSWERED,
  withAnswers,
  withQuestion,
} from "./task-record.js";

const LEASE_MS = 5000;
/** How often a process renews its leases, reads what other processes were told, and looks for orphans. */
const TICK_MS = 1000;
/** The task itself may be what kills the process. */
const MAX_RESTARTS = 3;

/** `isRepeat` says that a process which has died may have begun the same task. */
type Work = (call: Call, isRepeat: boolean) => Promise<TaskEnd>;

/** A task that this process is running. */
interface Run {
  readonly isRepeatable: boolean;
  readonly cancellation: Cancellation;
  readonly waiting: Map<string, (answer: Answer) => void>;
  /** The newest progress, which is stored at the next tick or poll. */
  message?: string;
  done?: Promise<void>;
}

/**
 * Runs calls in the background and keeps them in the store, so that any process which shares it can answer for them.
 * After a crash a task that may be repeated runs again; any other ends as `outcome_unknown`.
 */
export class TaskRunner {
  readonly #runtime: Runtime;
  readonly #work: Work;
  readonly #records: Table<TaskRecord>;
  readonly #leases: Leases;
  readonly #runs = new Map<string, Run>();
  #timer: Timer | undefined;
  #ticking: Promise<void> | undefined;
  #isClosing = false;
  #isClosed = false;

  constructor(runtime: Runtime, work: Work) {
    this.#runtime = runtime;
    this.#work = work;
    this.#records = runtime.store.table("tasks");
    this.#leases = new Leases(runtime.store.table("task-leases"), runtime.clock, LEASE_MS);
    this.#ticking = this.#tick();
  }

  /** Resolves once the task is on disk. */
  async start(call: Call, isRepeatable: boolean): Promise<Outcome> {
    const { name, meta, caller, clientCapabilities, key } = call;
    const taskId = randomUUID();
    const now = this.#runtime.clock.now();
    const record: TaskRecord = {
      call: { name, arguments: call.arguments, meta, caller, clientCapabilities, key },
      isRepeatable,
      restarts: 0,
      createdAt: now,
      updatedAt: now,
      questions: {},
      answers: asObject(call.params.inputResponses),
    };
    await Promise.all([this.#leases.hold(taskId), this.#records.update(taskId, () => ({ value: record }))]);
    this.#run(taskId, record, false);
    return { kind: "task", task: taskView(taskId, record, now), attempts: NO_ATTEMPTS };
  }

  /** Serves `tasks/get`, `tasks/update` and `tasks/cancel`. */
  async handle({ method, params, caller }: Call): Promise<Outcome> {
    const taskId = String(params.taskId);
    const record = await this.#records.get(taskId);
    if (record?.call.caller.id !== caller.id) return fault("not_found", "There is no such task.");
    if (method === "tasks/get") {
      const message = this.#runs.get(taskId)?.message ?? record.message;
      return resultOf(taskView(taskId, { ...record, message }, this.#runtime.clock.now()));
    }
    if (method === "tasks/cancel") await this.#change(taskId, () => ({ end: { status: "cancelled" } }));
    else await this.#change(taskId, (current) => withAnswers(current, asObject(params.inputResponses)));
    return resultOf(EMPTY);
  }

  /** A task that can be repeated is left to the next process. Any other gets the drain time to finish. */
  async close(drainMs: number): Promise<void> {
    this.#isClosing = true;
    const unrepeatable = [...this.#runs.values()].filter((run) => !run.isRepeatable && run.waiting.size === 0);
    await within(this.#runtime.clock, drainMs, Promise.all(unrepeatable.map(({ done }) => done)));
    this.#isClosed = true;
    this.#timer?.cancel();
    await this.#ticking;
    const left = [...this.#runs.keys()];
    for (const taskId of left) this.#drop(taskId);
    await Promise.all(
      left.flatMap((taskId) => [this.#change(taskId, () => ({ restarts: 0 })), this.#leases.leave(taskId)]),
    );
  }

  #run(taskId: string, record: TaskRecord, isRepeat: boolean): void {
    const run: Run = { isRepeatable: record.isRepeatable, cancellation: new Cancellation(), waiting: new Map() };
    this.#runs.set(taskId, run);
    const call = createCall({
      ...record.call,
      method: "tools/call",
      params: { inputResponses: record.answers },
      cancellation: run.cancellation,
      notify: ({ method, params = EMPTY }) => {
        if (method === "notifications/progress") run.message = progressText(params);
      },
      ask: (question, key) =>
        new Promise((resolve) => {
          run.waiting.set(key, resolve);
          this.#change(taskId, (current) => withQuestion(current, key, question)).catch((error) =>
            resolve({ error: { code: INTERNAL_ERROR, message: messageOf(error) } }),
          );
        }),
    });
    run.done = this.#work(call, isRepeat)
      .then(async (end) => {
        if (this.#runs.get(taskId) === run) await this.#finish(taskId, end);
      })
      .catch((error) => {
        // Its lease now runs out, and it is taken up like a task whose process died.
        this.#drop(taskId);
        this.#logFailure(error);
      });
  }

  async #finish(taskId: string, end: TaskEnd): Promise<void> {
    await this.#change(taskId, () => ({ end }));
    await this.#leases.end(taskId);
  }

  /** Changes a task that has not ended, and lets a run in this process see the change at once. */
  async #change(
    taskId: string,
    changes: (current: TaskRecord) => Partial<TaskRecord>,
  ): Promise<TaskRecord | undefined> {
    const now = this.#runtime.clock.now();
    const record = await this.#records.update(taskId, (current) => {
      if (!current || current.end) return undefined;
      const value = { ...current, ...changes(current), updatedAt: now };
      return { value, expiresAt: value.end && now + RETAIN_MS };
    });
    this.#observe(taskId, record);
    return record;
  }

  #observe(taskId: string, record: TaskRecord | undefined): void {
    if (!record || record.end) {
      this.#drop(taskId);
      return;
    }
    const waiting = this.#runs.get(taskId)?.waiting;
    for (const [key, resolve] of waiting ?? []) {
      if (!Object.hasOwn(record.answers, key)) continue;
      waiting?.delete(key);
      resolve({ result: asObject(record.answers[key]) });
    }
  }

  #drop(taskId: string): void {
    const run = this.#runs.get(taskId);
    this.#runs.delete(taskId);
    run?.cancellation.cancel();
    for (const resolve of run?.waiting.values() ?? [])
      resolve({ error: { code: INTERNAL_ERROR, message: "The task is over" } });
  }

  async #tick(): Promise<void> {
    try {
      await Promise.all([...this.#runs].map(([taskId, run]) => this.#renew(taskId, run)));
      if (!this.#isClosing) await Promise.all((await this.#leases.lapsed()).map((taskId) => this.#adopt(taskId)));
    } catch (error) {
      this.#logFailure(error);
    }
    if (this.#isClosed) return;
    this.#timer = this.#runtime.clock.later(TICK_MS, () => {
      this.#ticking = this.#tick();
    });
  }

  async #renew(taskId: string, { message, waiting }: Run): Promise<void> {
    // A process that was frozen finds that another has taken over, and stops.
    if (!(await this.#leases.hold(taskId))) return this.#drop(taskId);
    const record = await this.#records.get(taskId);
    const isForsaken = record && waiting.size > 0 && this.#runtime.clock.now() - record.updatedAt > RETAIN_MS;
    if (isForsaken) await this.#finish(taskId, UNANSWERED);
    else if (message !== undefined && message !== record?.message) await this.#change(taskId, () => ({ message }));
    else this.#observe(taskId, record);
  }

  async #adopt(taskId: string): Promise<void> {
    if (this.#runs.has(taskId) || !(await this.#leases.hold(taskId))) return;
    const record = await this.#change(taskId, ({ restarts }) => ({ restarts: restarts + 1 }));
    if (!record?.isRepeatable || record.end) await this.#finish(taskId, INTERRUPTED);
    else if (record.restarts > MAX_RESTARTS) await this.#finish(taskId, GIVEN_UP);
    else this.#run(taskId, record, true);
  }

  #logFailure(error: unknown): void {
    this.#runtime.logger.error({ err: error }, `Cannot store a task: ${messageOf(error)}`);
  }
}

function progressText({ message, progress, total }: Readonly<JsonObject>): string {
  return String(message ?? (total === undefined ? progress : `${progress} of ${total}`));
}
