import type { Call } from "../core/call.js";
import type { Provider } from "../core/capability.js";
import { backoffMs, type Clock, sleep } from "../core/clock.js";
import type { Handler } from "../core/handler.js";
import { cancelled, type Fault, fault, isOutage, type Outcome } from "../core/outcome.js";
import { AttemptRun, PAST_DEADLINE } from "./attempt.js";
import { attemptOf, deliveryOf, exhausted } from "./exhausted.js";
import { BARRED, FIT } from "./health.js";
import type { Picker } from "./picker.js";
import { doubtOf, type Failure, permittedProviders } from "./resend.js";
import type { StationOf } from "./station.js";

const FIRST_BACKOFF_MS = 100;
const LONGEST_BACKOFF_MS = 2000;
/** A longer `Retry-After` is passed on to the caller, not waited out. */
const LONGEST_WAIT_MS = 30_000;

const OVERTAKEN = fault("unavailable", "It failed a probe, and another provider answered first.");
const LEFT_QUEUE = fault("unavailable", "It failed a probe while the call waited in its queue.");
const UNRECORDED = fault("unavailable", "The ledger could not record where the write was going.", { step: "config" });

export interface DispatchContext {
  readonly clock: Clock;
  /** Takes a call to its `provider`. */
  readonly send: Handler;
  readonly picker: Picker;
  readonly stationOf: StationOf;
}

/** One call's attempts, one after another, or side by side for a read whose replica has stalled. */
export class Dispatch {
  readonly #call: Call;
  readonly #context: DispatchContext;
  readonly #failures: Failure[] = [];
  readonly #running: AttemptRun[] = [];
  /** The ledger that the next attempt names, which the claim has recorded. */
  #ledger: string | undefined;
  #resolve!: (outcome: Outcome | undefined) => void;
  #reject!: (error: unknown) => void;

  constructor(call: Call, context: DispatchContext) {
    this.#call = call;
    this.#context = context;
  }

  async run(): Promise<Outcome> {
    const call = this.#call;
    const { clock } = this.#context;
    for (let provider = this.#choose(); provider; provider = this.#choose()) {
      const preparing = this.#prepare(provider);
      const mayGo = typeof preparing === "boolean" ? preparing : await preparing;
      const now = clock.elapsed();
      if (call.cancellation.cancelled) break;
      if (now >= call.deadlineAt) return exhausted(call, this.#failures, PAST_DEADLINE);
      if (!mayGo) break;
      const outcome = await new Promise<Outcome | undefined>((resolve, reject) => {
        this.#resolve = resolve;
        this.#reject = reject;
        this.#launch(provider, now);
      });
      if (outcome) return outcome;
    }
    if (!call.cancellation.cancelled) return exhausted(call, this.#failures, undefined);
    return { ...cancelled(deliveryOf(this.#failures)), attempts: this.#failures.map(attemptOf) };
  }

  /** The healthiest provider that is allowed, and of those one that has not been tried. */
  #choose(): Provider | undefined {
    const call = this.#call;
    const { picker, stationOf, clock } = this.#context;
    const permitted = permittedProviders(call, this.#failures);
    if (this.#failures.length + this.#running.length === 0 && call.target?.providers.length === 1) return permitted[0];

    const most = call.target?.settings?.attempts ?? call.target?.providers[0]?.replica.server.attempts ?? 0;
    // Learning that a server keeps another ledger by now costs no attempt, the first time.
    const isFree = this.#failures.some(({ cause }) => cause.ledger !== undefined);
    if (this.#failures.length + this.#running.length >= most + Number(isFree)) return undefined;
    const now = clock.elapsed();
    const open = permitted.filter((provider) => this.#mayTry(provider));
    const ranks = open.map((provider) => {
      const rank = stationOf(provider.replica).health.rank(now);
      return (rank === BARRED ? 2 * BARRED : rank) + (this.#lastFailureAt(provider) ? BARRED : 0);
    });
    const best = Math.min(...ranks);
    const [first, ...others] = open.filter((_, index) => ranks[index] === best);
    return first && picker.pick([first, ...others], call);
  }

  /** Some failures would only come again at the same provider, however long we waited. */
  #mayTry(provider: Provider): boolean {
    if (this.#running.some(({ plan }) => plan.provider === provider)) return false;
    const cause = this.#lastFailureAt(provider)?.cause;
    if (!cause) return true;
    const { breaker, isUnreachable } = this.#context.stationOf(provider.replica).health;
    if (breaker === "open" && !(isUnreachable && cause.delivery === "unknown")) return false;
    const isFinal = cause.code === "timeout" || cause.step === "login" || cause.step === "config" || cause.isOutdated;
    return !isFinal && (cause.retryAfterMs ?? 0) <= LONGEST_WAIT_MS;
  }

  #lastFailureAt(provider: Provider): Failure | undefined {
    return this.#failures.findLast((failure) => failure.provider === provider);
  }

  /** Waits for whatever must come before an attempt. False if there must be none. */
  #prepare(provider: Provider): boolean | Promise<boolean> {
    const { claim } = this.#call;
    const { health, budget } = this.#context.stationOf(provider.replica);
    if (this.#failures.length === 0) budget.earn();
    this.#ledger = this.#ledgerAt(provider);
    const isPlain = this.#failures.length === 0 && health.breaker === "closed" && claim?.ledger === this.#ledger;
    return isPlain || this.#prepareSlowly(provider);
  }

  async #prepareSlowly(provider: Provider): Promise<boolean> {
    const { cancellation, deadlineAt, claim } = this.#call;
    const { clock, stationOf } = this.#context;
    const { health, budget } = stationOf(provider.replica);
    const last = this.#lastFailureAt(provider);
    const isRetry = last !== undefined && last.cause.ledger === undefined;
    // Moving on to a provider that is well adds no load to one that is not.
    const isAiling = isRetry || (this.#failures.length > 0 && health.faultsInARow > 0);
    if (isAiling && health.breaker === "closed" && !budget.spend(clock.elapsed())) return false;
    if (last && isRetry) {
      const pauseMs = backoffMs(clock, this.#failures.length, FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS);
      const resumeAt = last.at + (last.cause.retryAfterMs ?? 0) + pauseMs;
      if (resumeAt >= deadlineAt) return false;
      await sleep(clock, resumeAt - clock.elapsed(), cancellation);
    }
    const reviving = health.breaker === "open" ? health.revive() : undefined;
    if (reviving) await cancellation.race(reviving);
    if (!claim || claim.ledger === this.#ledger || (await claim.moveTo(this.#ledger))) return true;
    this.#failures.push({ provider, ledger: undefined, cause: UNRECORDED, at: clock.elapsed() });
    return false;
  }

  /** A write names a ledger at its first attempt too, since what we last heard of a replica may be out of date. */
  #ledgerAt(provider: Provider): string | undefined {
    if (!this.#call.claim) return undefined;
    return doubtOf(this.#call, this.#failures)?.ledger ?? provider.replica.ledger;
  }

  #launch(provider: Provider, now: number): void {
    const call = this.#call;
    const { clock, stationOf } = this.#context;
    const station = stationOf(provider.replica);
    const { health } = station;
    const ledger = this.#ledger;
    const hasChoice = call.pin === undefined && (call.target?.providers.length ?? 0) > 1;
    const attempt = new AttemptRun(
      { call, provider, station, ledger, onStall: hasChoice ? this.#onStall : undefined },
      clock,
      now,
    );
    this.#running.push(attempt);
    if (health.admit(now))
      attempt.run(this.#context.send).then((outcome) => this.#onEnd(attempt, outcome), this.#reject);
    else {
      const { message, detail, step } = health.lastFault as Fault;
      const open = `Its breaker is open after ${health.faultsInARow} faults in a row. The last: ${message}`;
      this.#onEnd(attempt, fault("unavailable", open, { detail, step }));
    }
  }

  readonly #onStall = (attempt: AttemptRun): void => {
    const { clock, stationOf } = this.#context;
    const now = clock.elapsed();
    const isRead = this.#call.target?.effect === "read";
    const mayMove = (isRead || !attempt.isStarted) && this.#running.includes(attempt) && now < this.#call.deadlineAt;
    const isFit = ({ replica }: Provider) => stationOf(replica).health.rank(now) === FIT;
    const next = mayMove && !this.#running.some(({ plan }) => isFit(plan.provider)) ? this.#choose() : undefined;
    if (!next || !isFit(next) || this.#lastFailureAt(next)) return;
    if (attempt.isStarted) this.#launch(next, now);
    else attempt.cutOff(LEFT_QUEUE);
  };

  #onEnd(attempt: AttemptRun, outcome: Outcome): void {
    const at = this.#running.indexOf(attempt);
    if (at < 0) return;
    this.#running.splice(at, 1);
    const { provider, ledger, station } = attempt.plan;
    const now = this.#context.clock.elapsed();
    if (outcome.kind === "fault" && (isOutage(outcome) || outcome.isOutdated || outcome.code === "cancelled")) {
      if (outcome.ledger !== undefined) provider.replica.ledger = outcome.ledger;
      if (outcome.retryAfterMs) station.health.throttle(now + outcome.retryAfterMs);
      this.#failures.push({ provider, ledger, cause: outcome, at: now });
      if (this.#running.length === 0) this.#resolve(undefined);
      return;
    }
    for (const loser of this.#running.splice(0)) {
      this.#failures.push({
        ...loser.plan,
        cause: { ...OVERTAKEN, delivery: loser.isStarted ? "unknown" : "unsent" },
        at: now,
      });
      loser.cutOff(OVERTAKEN);
    }
    this.#resolve(this.#withAttempts(outcome, attempt));
  }

  #withAttempts(outcome: Outcome, { plan }: AttemptRun): Outcome {
    const failures = this.#failures;
    if (outcome.kind !== "fault") {
      const own = plan.station.answeredAtOnce;
      return { ...outcome, attempts: failures.length === 0 ? own : [...failures.map(attemptOf), ...own] };
    }
    const all = [...failures, { ...plan, cause: outcome, at: 0 }];
    // A bare error may come from before the server's ledger, and then says nothing about a write that is in doubt.
    const leavesDoubt = !outcome.isRelayed && doubtOf(this.#call, failures) !== undefined;
    const delivery = outcome.delivery === "unsent" || leavesDoubt ? deliveryOf(all) : outcome.delivery;
    return { ...outcome, attempts: all.map(attemptOf), delivery };
  }
}
