import { type Call, nameAt } from "../core/call.js";
import { Cancellation } from "../core/cancellation.js";
import type { Replica } from "../core/capability.js";
import type { Clock } from "../core/clock.js";
import type { Handler } from "../core/handler.js";
import { cancelled, fault, type Outcome } from "../core/outcome.js";
import { Limiter } from "./limiter.js";

/** Sends the call to its first provider, within that server's limits on load and time. */
export function route(clock: Clock): Handler {
  const limiters = new WeakMap<Replica, Limiter>();
  return async (call: Call): Promise<Outcome> => {
    const provider = call.target?.providers.find(({ replica }) => call.pin === undefined || replica.id === call.pin);
    if (!provider) return fault("unavailable", `\`${call.pin}\` is no longer there.`);
    const { replica } = provider;
    const { server } = replica;
    const limiter = limiters.get(replica) ?? new Limiter(server.concurrency, server.queue);
    limiters.set(replica, limiter);

    const cancellation = new Cancellation();
    const cancel = () => cancellation.cancel();
    const timeoutMs = call.timeoutMs ?? server.timeoutMs;
    const deadlineAt = clock.elapsed() + server.deadlineMs;
    let timer = clock.after(Math.min(timeoutMs, server.deadlineMs), cancel);
    const restart = (delayMs = timeoutMs) => {
      timer.cancel();
      if (!isOver) timer = clock.after(Math.min(delayMs, deadlineAt - clock.elapsed()), cancel);
    };
    let isOver = false;
    call.cancellation.on(cancel);
    const { ask } = call;
    let outcome: Outcome;
    if (await limiter.acquire(cancellation)) {
      outcome = await replica.handle({
        ...call,
        name: nameAt(provider, call),
        provider,
        cancellation,
        notify(notification) {
          restart();
          call.notify(notification);
        },
        ask:
          ask &&
          ((question, key) => {
            restart(server.deadlineMs);
            return ask(question, key).finally(restart);
          }),
      });
      limiter.release();
    } else outcome = cancellation.cancelled ? cancelled("unsent") : fault("unavailable", "Its queue is full.");
    isOver = true;
    timer.cancel();
    call.cancellation.off(cancel);
    if (outcome.kind !== "fault") return { ...outcome, attempts: [{ provider: replica.id, delivery: "answered" }] };
    if (cancellation.cancelled && !call.cancellation.cancelled) {
      outcome = fault("timeout", `\`${replica.id}\` did not answer in time.`, { delivery: outcome.delivery });
    }
    return { ...outcome, attempts: [{ provider: replica.id, delivery: outcome.delivery, cause: outcome.message }] };
  };
}
