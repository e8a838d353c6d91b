import type { Replica } from "../core/capability.js";
import type { Clock } from "../core/clock.js";
import type { Attempt } from "../core/outcome.js";
import { Health } from "./health.js";
import { Limiter } from "./limiter.js";
import { RetryBudget } from "./retry-budget.js";

/** All that the router keeps for one replica. */
export class Station {
  readonly limiter: Limiter;
  readonly health: Health;
  readonly budget = new RetryBudget();
  /** The attempts of a call that was answered here at the first, which is nearly every call. */
  readonly answeredAtOnce: readonly Attempt[];

  constructor(replica: Replica, clock: Clock) {
    this.limiter = new Limiter(replica.server.concurrency, replica.server.queue);
    this.health = new Health(replica, clock);
    this.answeredAtOnce = Object.freeze([Object.freeze({ provider: replica.id, delivery: "answered" } as const)]);
  }

  get load(): number {
    return this.limiter.running + this.limiter.waiting;
  }
}

export type StationOf = (replica: Replica) => Station;
