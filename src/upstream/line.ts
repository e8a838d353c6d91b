import { type Call, createCall } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import { backoffMs, type Clock, type Timer } from "../core/clock.js";
import type { ConnectionEvents } from "../core/connection.js";
import { cancelled, type Fault, type Outcome, resultOf } from "../core/outcome.js";
import type { ServerSettings } from "../core/settings.js";
import { CLOSED, isOutOfReach, isSessionLost, refusedAlone, unreachable } from "./faults.js";
import type { Greeting } from "./mcp/handshake.js";
import { startLegacySession } from "./mcp/legacy-session.js";
import { startModernSession } from "./mcp/modern-session.js";
import type { Session, SessionContext } from "./mcp/session.js";
import { Subscriptions } from "./subscriptions.js";

/** A server that is slow to warm up is not given up on before this, however short its calls' timeout. */
const HANDSHAKE_MS = 120_000;

export interface LineContext {
  readonly server: ServerSettings;
  readonly clock: Clock;
  readonly events: ConnectionEvents;
  dial(owner: () => Caller, cancellation: Cancellation): Promise<Greeting | Fault>;
}

/** One caller's line to one replica: a session that is opened on first use, and again after each loss. */
export class Line {
  session: Session | undefined;
  /** When a caller's call last ended here. Listing and probing do not count. */
  usedAt: number | undefined;
  readonly #context: LineContext;
  readonly #subscriptions = new Subscriptions();
  /** The handshake under way, and the sessions that have not finished closing. */
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #closing = new Cancellation();
  #owner: Caller;
  #isMixed = false;
  #opening: Promise<Session | Fault> | undefined;
  #running = 0;
  #reopen: Timer | undefined;

  constructor(owner: Caller, context: LineContext) {
    this.#owner = owner;
    this.#context = context;
  }

  get isIdle(): boolean {
    return this.#running === 0 && this.#subscriptions.isEmpty;
  }

  async handle(call: Call): Promise<Outcome> {
    const { clock, events } = this.#context;
    // The same identity may come with newer credentials.
    if (call.caller.id === this.#owner.id) this.#owner = call.caller;
    else this.#isMixed = true;
    this.#running++;
    try {
      for (let isLastTry = false; ; isLastTry = true) {
        const session = this.session ?? (await call.cancellation.race(this.#open())) ?? cancelled("unsent");
        if ("kind" in session) return session;
        const vetting = call.method === "tools/call" ? events.vet?.(call) : undefined;
        const veto = vetting && (await call.cancellation.race(vetting));
        if (veto) return veto;
        // The listing that the call waited for may have found the session lost.
        if (session !== this.session && !isLastTry) continue;

        const outcome = await this.#send(session, call);
        if (outcome.kind !== "fault") return outcome;
        if (isOutOfReach(outcome) && session === this.session) events.lost(this.#owner, outcome);
        if (!isSessionLost(outcome)) return outcome;
        if (!(await this.#isForgotten(session, call, outcome))) return call.target ? refusedAlone(outcome) : outcome;
        this.#retire(session);
        if (isLastTry) return outcome;
      }
    } finally {
      this.#running--;
      if (call.target) this.usedAt = clock.elapsed();
    }
  }

  async close(): Promise<void> {
    this.#closing.cancel();
    this.#reopen?.cancel();
    if (this.session) this.#retire(this.session);
    while (this.#unfinished.size > 0) await Promise.all(this.#unfinished);
  }

  #send(session: Session, call: Call): Promise<Outcome> {
    switch (call.method) {
      case "server/discover": {
        const { capabilities, instructions } = session.greeting;
        return Promise.resolve(resultOf({ capabilities, instructions }));
      }
      case "ping":
        return session.ping(call);
      case "resources/subscribe":
        return this.#subscriptions.add(call, session, () => this.session);
      default:
        return session.handle(call);
    }
  }

  /**
   * A 400 may be about the session or about this one request, and a session that holds state is not given up on a
   * guess: a ping tells them apart. A session's 404 needs none, unless it is for a list, which the server may lack.
   */
  async #isForgotten(session: Session, call: Call, refusal: Fault): Promise<boolean> {
    const isPlainlyLost = refusal.status === 404 && call.target && session.greeting.peer.channel.hasSessionId;
    if (session !== this.session || isPlainlyLost) return true;
    const { caller, cancellation } = call;
    return isSessionLost(await session.ping(createCall({ method: "ping", caller, cancellation })));
  }

  /** Calls that arrive together share one handshake. */
  #open(): Promise<Session | Fault> {
    if (this.#closing.cancelled) return Promise.resolve(CLOSED);
    this.#opening ??= this.#track(this.#handshake()).finally(() => {
      this.#opening = undefined;
    });
    return this.#opening;
  }

  async #handshake(): Promise<Session | Fault> {
    const { clock, server, events } = this.#context;
    const giveUp = new Cancellation();
    const cancel = () => giveUp.cancel();
    const limitMs = Math.max(server.timeoutMs, HANDSHAKE_MS);
    const timer = clock.after(limitMs, cancel);
    this.#closing.on(cancel);
    const greeting = await this.#context.dial(() => this.#owner, giveUp);
    timer.cancel();
    this.#closing.off(cancel);
    if (greeting.kind === "fault") {
      const silence = unreachable(`The server did not answer the handshake within ${limitMs / 1000} s.`);
      const cause = this.#closing.cancelled ? CLOSED : giveUp.cancelled ? silence : greeting;
      return this.#failed(cause);
    }

    let session: Session | undefined;
    const context = this.#sessionContext(() => session);
    session = await (greeting.era === "modern" ? startModernSession : startLegacySession)(greeting, context);
    const cause = this.#closing.cancelled ? CLOSED : greeting.peer.endedBy;
    if (cause) {
      this.#retire(session);
      return this.#failed(cause);
    }
    this.session = session;
    this.#subscriptions.renew(session, this.#owner);
    events.opened(this.#owner);
    return session;
  }

  /** However far the handshake got, no call was sent. */
  #failed(cause: Fault): Fault {
    const failure: Fault = { ...cause, delivery: "unsent", step: cause.step ?? "handshake" };
    if (!this.#closing.cancelled) this.#context.events.lost(this.#owner, failure);
    return failure;
  }

  #sessionContext(started: () => Session | undefined): SessionContext {
    const { clock, server, events } = this.#context;
    const isCurrent = () => this.session !== undefined && this.session === started();
    return {
      server,
      clock,
      owner: () => this.#owner,
      isMixed: () => this.#isMixed,
      notified: (notification) => {
        if (notification.method === "notifications/resources/updated") this.#subscriptions.deliver(notification);
        else if (!this.#isMixed || notification.method.endsWith("/list_changed"))
          events.notified(this.#owner, notification);
      },
      reachable: (cause) => {
        if (!isCurrent()) return;
        if (cause) events.lost(this.#owner, cause);
        else events.opened(this.#owner);
      },
      ended: (cause) => {
        if (!isCurrent()) return;
        this.#retire(this.session as Session);
        events.lost(this.#owner, cause);
      },
    };
  }

  /** Calls that are still open on the session get their own replies first, unless the whole line is closing. */
  #retire(session: Session): void {
    if (this.session === session) {
      this.session = undefined;
      this.#reopenForSubscribers(1);
    }
    const { peer } = session.greeting;
    session.quiet();
    void this.#track(this.#closing.race(peer.drained()).then(() => peer.close()));
  }

  #reopenForSubscribers(failures: number): void {
    const { clock } = this.#context;
    if (this.#subscriptions.isEmpty || this.#closing.cancelled) return;
    this.#reopen?.cancel();
    this.#reopen = clock.later(backoffMs(clock, failures, 500, 30_000), async () => {
      if (this.session || this.#subscriptions.isEmpty) return;
      if ("kind" in (await this.#open())) this.#reopenForSubscribers(failures + 1);
    });
  }

  #track<Value>(work: Promise<Value>): Promise<Value> {
    const tracked = work.finally(() => this.#unfinished.delete(tracked));
    this.#unfinished.add(tracked);
    return tracked;
  }
}
