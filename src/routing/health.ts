import { createCall } from "../core/call.js";
import { type Caller, LOCAL } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import type { Replica } from "../core/capability.js";
import { backoffMs, type Clock, type Timer } from "../core/clock.js";
import type { Fault, Outcome } from "../core/outcome.js";

/** How long a probe has to answer. */
export const PROBE_MS = 500;
/** The same where the probe has to start a process. */
const SPAWN_PROBE_MS = 10_000;
/** The longest pause between two probes. With a probe's own time, that is one at least every 2 s. */
const PROBE_PAUSE_MS = 1500;
/** How long a breaker that failing calls have opened stays open, even if probes are answered. */
const COOL_DOWN_MS = 1000;
/** In the latency, a fault counts as a call that took at least this long. */
const FAULT_LATENCY_MS = 1000;

export type Breaker = "closed" | "open" | "half-open";

/** Lower is better. A doubtful replica is used only if no fit one is left, and a barred one not at all. */
export const FIT = 0;
export const DOUBTFUL = 1;
export const BARRED = 2;

/** What calls and probes have shown of one replica. */
export class Health {
  breaker: Breaker = "closed";
  /** It has failed a probe or a connection, and not answered since. It may only be busy. */
  isSuspect = false;
  faultsInARow = 0;
  lastFault: Fault | undefined;
  latencyMs = 0;
  /** When it last gave any sign of life. */
  heardAt = Number.NEGATIVE_INFINITY;
  readonly #replica: Replica;
  readonly #clock: Clock;
  /** It could not be reached at all, so an answered probe is proof that it is back. */
  isUnreachable = false;
  #nextTrialAt = 0;
  #throttledUntil = 0;
  #failedProbes = 0;
  #probe: { answered: Promise<boolean>; cancellation: Cancellation } | undefined;
  #timer: Timer | undefined;
  /** So that a stream of faults does not put the next probe off again and again. */
  #isRecoveryScheduled = false;
  #isWatched = false;
  #isStopped = false;

  constructor(replica: Replica, clock: Clock) {
    this.#replica = replica;
    this.#clock = clock;
  }

  rank(now: number): number {
    if (this.breaker === "open" || (this.breaker === "half-open" && now < this.#nextTrialAt)) return BARRED;
    return this.isSuspect || now < this.#throttledUntil ? DOUBTFUL : FIT;
  }

  /** Whether a call may go. A half-open breaker lets a single one through, whose fate closes or opens it. */
  admit(now: number): boolean {
    if (this.breaker === "closed") return true;
    if (this.rank(now) === BARRED) return false;
    this.#nextTrialAt = now + PROBE_MS;
    return true;
  }

  answered(now: number, tookMs: number): void {
    this.breaker = "closed";
    this.isSuspect = this.isUnreachable = false;
    this.faultsInARow = 0;
    this.heardAt = now;
    this.#sample(tookMs);
  }

  failed(cause: Fault, now: number, tookMs: number): void {
    this.#sample(Math.max(tookMs, FAULT_LATENCY_MS));
    if (++this.faultsInARow >= this.#replica.server.breaker && this.breaker !== "open") {
      this.breaker = "open";
      this.#nextTrialAt = now + COOL_DOWN_MS;
    }
    this.lastFault = cause;
    if (cause.status === undefined) this.#doubt(cause);
    else this.isUnreachable = false;
    this.#probeSoon();
  }

  /** A connection has failed outside any call. Where calls have no other place to go, that changes nothing. */
  lost(cause: Fault): void {
    if (this.#isWatched && cause.step !== "login") this.#doubt(cause);
  }

  #doubt(cause: Fault): void {
    this.isSuspect = true;
    this.lastFault = cause;
    this.isUnreachable ||= cause.step !== undefined;
    this.#probeSoon();
  }

  throttle(until: number): void {
    this.#throttledUntil = Math.max(this.#throttledUntil, until);
  }

  /** For a call that has nowhere else to go: finds out now whether an unreachable replica is back. */
  revive(): Promise<unknown> | undefined {
    return this.isUnreachable ? this.probe() : undefined;
  }

  /** Whether it answers in time. Callers that ask together share one probe. */
  probe(caller: Caller = LOCAL): Promise<boolean> {
    if (this.#probe) return this.#probe.answered;
    const cancellation = new Cancellation();
    const limitMs = this.isSuspect && this.lastFault?.step === "spawn" ? SPAWN_PROBE_MS : PROBE_MS;
    const timer = this.#clock.after(limitMs, () => cancellation.cancel());
    const answered = this.#replica.handle(createCall({ method: "ping", caller, cancellation })).then((outcome) => {
      timer.cancel();
      this.#probe = undefined;
      const isAlive = showsLife(outcome);
      this.#probed(isAlive);
      return isAlive;
    });
    this.#probe = { answered, cancellation };
    return answered;
  }

  /** Whether to probe it while it is idle and well, which pays only where calls have another place to go. */
  watch(isWatched: boolean): void {
    if (isWatched === this.#isWatched) return;
    this.#isWatched = isWatched;
    this.#schedule();
  }

  stop(): void {
    this.#isStopped = true;
    this.#timer?.cancel();
    this.#probe?.cancellation.cancel();
  }

  #sample(tookMs: number): void {
    this.latencyMs = this.latencyMs === 0 ? tookMs : this.latencyMs + (tookMs - this.latencyMs) / 5;
  }

  #probed(isAlive: boolean): void {
    const now = this.#clock.elapsed();
    this.isSuspect = !isAlive;
    this.#failedProbes = isAlive ? 0 : this.#failedProbes + 1;
    if (isAlive) {
      this.heardAt = now;
      if (this.isUnreachable) [this.breaker, this.faultsInARow] = ["closed", 0];
      else if (this.breaker === "open" && now >= this.#nextTrialAt) this.breaker = "half-open";
    }
    this.isUnreachable = !isAlive && (this.isUnreachable || this.breaker === "open");
    this.#schedule();
  }

  #probeSoon(): void {
    if (!this.#probe && !this.#isRecoveryScheduled) this.#schedule();
  }

  #schedule(): void {
    const clock = this.#clock;
    const isAiling = this.isSuspect || this.breaker === "open";
    this.#timer?.cancel();
    this.#isRecoveryScheduled = isAiling;
    if (this.#isStopped || !(isAiling || this.#isWatched)) return;
    const mostMs = this.lastFault?.step === "spawn" ? SPAWN_PROBE_MS : PROBE_PAUSE_MS;
    const coolingMs = this.#nextTrialAt - clock.elapsed();
    const pauseMs = this.isSuspect
      ? backoffMs(clock, this.#failedProbes + 1, 100, mostMs)
      : isAiling
        ? coolingMs
        : PROBE_PAUSE_MS;
    this.#timer = clock.later(Math.max(1, pauseMs), () => {
      const isQuiet = this.#isWatched && clock.elapsed() - this.heardAt >= PROBE_PAUSE_MS;
      if (this.isSuspect || this.breaker === "open" || isQuiet) void this.probe();
      else this.#schedule();
    });
  }
}

/** An error, or a refusal of the prober's credentials, is an answer too. */
function showsLife(outcome: Outcome): boolean {
  if (outcome.kind !== "fault") return true;
  return outcome.delivery === "answered" || outcome.step === "login" || outcome.code === "rate_limited";
}
