import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Clock } from "../../core/clock.js";
import type { JsonObject } from "../../core/json.js";
import { QUESTION_TTL_MS } from "../../core/limits.js";
import type { Answer } from "../../core/messages.js";
import { INVALID_PARAMS } from "../../wire/json-rpc.js";

interface QuestionTask {
  readonly state: JsonObject;
  readonly answer: Promise<Answer>;
}

/**
 * A 2025 server may put a question as a task, and poll for the answer. The task is kept here, so that the client,
 * whatever its era, is asked in the plain way.
 */
export class QuestionTasks {
  readonly #clock: Clock;
  #tasks: LRUCache<string, QuestionTask> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  start(answer: Promise<Answer>): Answer {
    const now = () => new Date(this.#clock.now()).toISOString();
    const taskId = randomUUID();
    const state = { taskId, status: "working", createdAt: now(), lastUpdatedAt: now(), ttl: QUESTION_TTL_MS };
    this.#tasks ??= new LRUCache({ max: 256 });
    this.#tasks.set(taskId, { state, answer });
    void answer.then(({ error }) =>
      Object.assign(state, { status: error ? "failed" : "completed", lastUpdatedAt: now() }),
    );
    return { result: { task: { ...state } } };
  }

  async answer(method: string, taskId: string): Promise<Answer> {
    const task = this.#tasks?.get(taskId);
    if (task && method === "tasks/get") return { result: task.state };
    if (task && method === "tasks/result") return task.answer;
    return { error: { code: INVALID_PARAMS, message: `Cannot serve ${method} for this task` } };
  }
}
