import type { Call } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import { backoffMs, type Clock, type Timer } from "../core/clock.js";
import type { ConnectionEvents } from "../core/connection.js";
import { cancelled, type Fault, type Outcome, resultOf } from "../core/outcome.js";
import type { ServerSettings } from "../core/settings.js";
import { CLOSED, isSessionLost, unreachable } from "./faults.js";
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
    // The same identity may come with newer credentials.
    if (call.caller.id === this.#owner.id) this.#owner = call.caller;
    else this.#isMixed = true;
    this.#running++;
    let outcome: Outcome;
    for (let isResend = false; ; isResend = true) {
      const session = this.session ?? (await call.cancellation.race(this.#open())) ?? cancelled("unsent");
      outcome = "kind" in session ? session : await this.#send(session, call);
      if (outcome.kind !== "fault" || "kind" in session) break;
      if (outcome.delivery === "unsent" && outcome.step && !outcome.status)
        this.#context.events.lost(this.#owner, outcome);
      if (!isSessionLost(outcome)) break;
      this.#retire(session);
      if (isResend) break;
    }
    this.#running--;
    if (call.target) this.usedAt = this.#context.clock.elapsed();
    return outcome;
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

  /** Calls that arrive together share one handshake. */
  #open(): Promise<Session | Fault> {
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
      // However far the handshake got, no call was sent.
      return { ...cause, delivery: "unsent", step: cause.step ?? "handshake" };
    }

    let session: Session | undefined;
    const context = this.#sessionContext(() => session);
    session = await (greeting.era === "modern" ? startModernSession : startLegacySession)(greeting, context);
    const cause = this.#closing.cancelled ? CLOSED : greeting.peer.endedBy;
    if (cause) {
      this.#retire(session);
      return { ...cause, delivery: "unsent" };
    }
    this.session = session;
    this.#subscriptions.renew(session, this.#owner);
    events.opened(this.#owner);
    return session;
  }

  #sessionContext(started: () => Session | undefined): SessionContext {
    const { clock, server, events } = this.#context;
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
      reachable: (cause) => (cause ? events.lost(this.#owner, cause) : events.opened(this.#owner)),
      ended: (cause) => {
        const session = started();
        if (session === undefined || session !== this.session) return;
        this.#retire(session);
        events.lost(this.#owner, cause);
        this.#reopenForSubscribers(1);
      },
    };
  }

  /** Calls that are still open on the session get their own replies first, unless the whole line is closing. */
  #retire(session: Session): void {
    if (this.session === session) this.session = undefined;
    const { peer } = session.greeting;
    session.quiet();
    void this.#track(this.#closing.race(peer.drained()).then(() => peer.close()));
  }

  #reopenForSubscribers(failures: number): void {
    const { clock } = this.#context;
    if (this.#subscriptions.isEmpty || this.#closing.cancelled) return;
    this.#reopen?.cancel();
    this.#reopen = clock.later(backoffMs(clock, failures, 500, 30_000), async () => {
      if (!this.session && "kind" in (await this.#open())) this.#reopenForSubscribers(failures + 1);
    });
  }

  #track<Value>(work: Promise<Value>): Promise<Value> {
    const tracked = work.finally(() => this.#unfinished.delete(tracked));
    this.#unfinished.add(tracked);
    return tracked;
  }
}
