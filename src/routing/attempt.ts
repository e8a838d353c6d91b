import { type Call, isWrite, nameAt } from "../core/call.js";
import { Cancellation } from "../core/cancellation.js";
import type { Provider } from "../core/capability.js";
import { scopedKey } from "../core/claim.js";
import type { Clock, Timer } from "../core/clock.js";
import type { Handler } from "../core/handler.js";
import type { Ask, Notify } from "../core/messages.js";
import { cancelled, type Fault, fault, type Outcome } from "../core/outcome.js";
import { isModernError, URL_ELICITATION_REQUIRED } from "../wire/mcp/protocol.js";
import type { Station } from "./station.js";

/** The silence after which a replica is probed. With the probe's own time, a frozen one is left within a second. */
const FIRST_CHECK_MS = 200;
const LONGEST_CHECK_MS = 2000;

export interface AttemptPlan {
  readonly call: Call;
  readonly provider: Provider;
  readonly station: Station;
  /** The ledger that the replica must keep for it to take a write. */
  readonly ledger: string | undefined;
  /** Is called, perhaps several times, while the replica fails probes. Absent where the call has nowhere else to go. */
  readonly onStall: ((attempt: AttemptRun) => void) | undefined;
}

/** One try at one provider: waits for a permit, keeps the time, and tells the replica's health how it went. */
export class AttemptRun {
  readonly plan: AttemptPlan;
  /** Whether it has left the queue. */
  isStarted = false;
  readonly #clock: Clock;
  readonly #cancellation = new Cancellation();
  readonly #timeoutMs: number;
  #startedAt: number;
  #heardAt: number;
  #timer: Timer | undefined;
  #openQuestions = 0;
  /** Why it was cut off, unless the caller did that. */
  #reason: Fault | undefined;
  #isOver = false;

  constructor(plan: AttemptPlan, clock: Clock, now: number) {
    const { call, provider } = plan;
    this.plan = plan;
    this.#clock = clock;
    this.#timeoutMs = call.timeoutMs ?? call.target?.settings?.timeoutMs ?? provider.replica.server.timeoutMs;
    this.#startedAt = this.#heardAt = now;
  }

  async run(send: Handler): Promise<Outcome> {
    const { call, station } = this.plan;
    call.cancellation.on(this.#cancel);
    this.#setTimer(this.#startedAt);
    const permit = station.limiter.acquire(this.#cancellation);
    const hasPermit = typeof permit === "boolean" ? permit : await permit;
    try {
      if (!hasPermit) return this.#judge(this.#cancellation.cancelled ? cancelled("unsent") : this.#queueFull());
      if (permit !== true) this.#leaveQueue();
      this.isStarted = !this.#cancellation.cancelled;
      return this.#judge(this.isStarted ? await send(this.#asSent()) : cancelled("unsent"));
    } finally {
      this.#isOver = true;
      this.#timer?.cancel();
      call.cancellation.off(this.#cancel);
      if (hasPermit) station.limiter.release();
    }
  }

  cutOff(reason: Fault): void {
    this.#reason ??= reason;
    this.#cancellation.cancel();
  }

  /** The time in the queue was ours, not the server's. */
  #leaveQueue(): void {
    this.#startedAt = this.#heardAt = this.#clock.elapsed();
    if (this.#startedAt >= this.plan.call.deadlineAt) this.cutOff(PAST_DEADLINE);
  }

  #asSent(): Call {
    const { call, provider, ledger } = this.plan;
    return {
      ...call,
      name: nameAt(provider, call),
      provider,
      key: keyToSend(call, ledger),
      ledger,
      cancellation: this.#cancellation,
      notify: this.#notify,
      ask: call.ask && this.#ask,
    };
  }

  #judge(outcome: Outcome): Outcome {
    const { call, station } = this.plan;
    const now = this.#clock.elapsed();
    if (outcome.kind !== "fault" || outcome.delivery === "answered" || outcome.isRelayed) {
      station.health.answered(now, now - this.#startedAt);
      return outcome.kind === "fault" && isWrite(call) && isRefusal(outcome)
        ? { ...outcome, delivery: "unsent" }
        : outcome;
    }
    const cause =
      outcome.code === "cancelled" && this.#reason ? { ...this.#reason, delivery: outcome.delivery } : outcome;
    // Our own queue, a caller's own credentials and a caller's own patience say nothing about the server.
    const isServers =
      cause.code === "timeout"
        ? call.timeoutMs === undefined
        : outcome.code === "unavailable" && cause.step !== "login";
    if (isServers && this.isStarted) station.health.failed(cause, now, now - this.#startedAt);
    return cause;
  }

  #queueFull(): Fault {
    const { concurrency, queue } = this.plan.provider.replica.server;
    return fault("unavailable", `It is busy with ${concurrency} calls, and ${queue} more are waiting.`);
  }

  readonly #cancel = (): void => this.#cancellation.cancel();

  readonly #notify: Notify = (notification) => {
    this.plan.station.health.heardAt = this.#clock.elapsed();
    // Only progress is sure to be this call's own: on stdio a log message may be any call's.
    if (notification.method === "notifications/progress") this.#heardAt = this.plan.station.health.heardAt;
    this.plan.call.notify(notification);
  };

  /** While the client thinks, the silence is not the server's. */
  readonly #ask: Ask = (question, key) => {
    this.#openQuestions++;
    return (this.plan.call.ask as Ask)(question, key).finally(() => {
      this.#openQuestions--;
      this.#heardAt = this.#clock.elapsed();
    });
  };

  #setTimer(now: number): void {
    const { call, onStall } = this.plan;
    const silentMs = now - this.#heardAt;
    const checkMs = onStall ? Math.min(LONGEST_CHECK_MS, Math.max(FIRST_CHECK_MS, silentMs / 4)) : this.#timeoutMs;
    // Node keeps timers in a list for each whole duration, and is quick only if they share one.
    const delayMs = Math.ceil(Math.min(checkMs, this.#timeoutMs - silentMs, call.deadlineAt - now));
    this.#timer = this.#clock.after(delayMs, this.#onTimer);
  }

  readonly #onTimer = (): void => {
    const now = this.#clock.elapsed();
    if (this.#openQuestions > 0) this.#heardAt = now;
    if (now >= this.plan.call.deadlineAt) this.cutOff(PAST_DEADLINE);
    else if (now - this.#heardAt >= this.#timeoutMs) {
      const what = this.isStarted ? "It was silent" : "The call waited in its queue";
      this.cutOff(fault("timeout", `${what} for ${this.#timeoutMs / 1000} s.`));
    } else {
      this.#setTimer(now);
      if (this.plan.onStall && now - this.#heardAt >= FIRST_CHECK_MS / 2) void this.#checkOnReplica(now);
    }
  };

  async #checkOnReplica(now: number): Promise<void> {
    const { call, station, onStall } = this.plan;
    const { health } = station;
    const isAlive =
      now - health.heardAt < FIRST_CHECK_MS / 2 || (!health.isSuspect && (await health.probe(call.caller)));
    if (!isAlive && !this.#isOver) onStall?.(this);
  }
}

export const PAST_DEADLINE = fault("timeout", "The call's `deadline` has passed.");

/** Errors with which a server says that it has not begun, and that the client may come again. */
function isRefusal({ error }: Fault): boolean {
  return isModernError(error?.code) || error?.code === URL_ELICITATION_REQUIRED;
}

function keyToSend({ claim, key, caller, target, name }: Call, ledger: string | undefined): string | undefined {
  if (claim) return claim.isKeyChosen || ledger !== undefined ? claim.upstreamKey : undefined;
  // Nothing is claimed here, but the server may know better than we do that this is a write.
  return key && scopedKey(caller.id, target?.name ?? name, key);
}
