import { BusyMap } from "../../core/busy-map.js";
import { asFirstRound, type Call, isTaskMethod, isWrite } from "../../core/call.js";
import { backoffMs, sleep } from "../../core/clock.js";
import type { Handler, Layer } from "../../core/handler.js";
import type { LedgerEntry } from "../../core/ledger-store.js";
import { cancelled, fault, messageOf, type Outcome } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { LedgerSettings } from "../../core/settings.js";
import { type Decision, type DecisionContext, decide, type PendingWrite } from "./decide.js";
import { ended, identityOf, isSameClaim } from "./entries.js";
import { BAD_KEY, cancelledWrite, MAX_KEY_LENGTH, outcomeUnknown, unrecorded, wrongLedger } from "./faults.js";
import { Flight, type FlightContext } from "./flight.js";
import { Lease } from "./lease.js";
import { Recall } from "./recall.js";
import { TaskClaims } from "./task-claims.js";

/** The longest pause between two looks at a write that runs in another process. */
const POLL_MS = 100;

type Claimed = Extract<Decision, { kind: "run" }>;

/**
 * Lets no write run twice. Each is claimed on disk before it leaves, and its end is recorded before the caller hears
 * it. A duplicate gets what the first one got. docs/reliability.md has the rules.
 */
export class Ledger {
  readonly recall: Recall;
  readonly #runtime: Runtime;
  readonly #settings: LedgerSettings;
  readonly #canSettle: DecisionContext["canSettle"];
  readonly #lease: Lease;
  readonly #tasks: TaskClaims;
  readonly #flightContext: FlightContext;
  readonly #flights = new BusyMap<string, Flight>();

  constructor(runtime: Runtime, settings: LedgerSettings, canSettle: DecisionContext["canSettle"]) {
    const { store, clock } = runtime;
    this.#runtime = runtime;
    this.#settings = settings;
    this.#canSettle = canSettle;
    this.#lease = new Lease(store.ledger, clock, settings.leaseMs);
    this.recall = new Recall(runtime, settings);
    this.#tasks = new TaskClaims(runtime, settings);
    this.#flightContext = { store: store.ledger, clock, graceMs: settings.graceMs };
  }

  readonly layer: Layer = (inner) => (call) => {
    const { key, target } = call;
    this.recall.noteArrival(call);
    // A fallback runs inside the first call's claim.
    if (call.claim || !target || (target.effect !== "write" && key === undefined)) return inner(call);
    if (isTaskMethod(call.method)) return this.#tasks.observe(inner, { ...call, key: undefined });
    if (key !== undefined && (typeof key !== "string" || key === "" || key.length > MAX_KEY_LENGTH))
      return Promise.resolve(BAD_KEY);
    return isWrite(call) ? this.#write(inner, call, target.name) : inner(call);
  };

  close(): Promise<void> {
    return this.#lease.giveUp();
  }

  async #write(inner: Handler, call: Call, capability: string): Promise<Outcome> {
    const { store, clock } = this.#runtime;
    if (call.ledger !== undefined && call.ledger !== store.ledger.id) return wrongLedger(store.ledger.id);
    const write: PendingWrite = {
      call,
      identity: identityOf(call, capability),
      duplicateOf: undefined,
      leasesSeen: undefined,
    };
    for (let looks = 1; ; looks++) {
      const delivery = write.duplicateOf === undefined ? "unsent" : "unknown";
      if (call.cancellation.cancelled) return cancelled(delivery);
      if (clock.elapsed() >= call.deadlineAt) return fault("timeout", "The same write is still running.", { delivery });
      let decision: Decision;
      try {
        decision = await this.#decide(write);
      } catch (error) {
        // Nothing was sent now, but there is no telling whether this key has run before.
        return { ...unrecorded(error), delivery };
      }
      if (decision.kind === "answer") return decision.outcome;
      if (decision.kind === "run") return this.#run(inner, write, decision);
      write.duplicateOf = decision.duplicateOf;
      await this.#wait(write, looks);
    }
  }

  #decide(write: PendingWrite): Promise<Decision> {
    return this.#lease.transact((rows) => {
      const now = this.#runtime.clock.now();
      // After its event loop was held up, this process must not take a write that it is running for an orphan.
      if (this.#flights.get(write.duplicateOf ?? write.identity.id)) this.#lease.renew(rows, now);
      const decision = decide(write, {
        rows,
        now,
        owner: this.#lease.owner,
        settings: this.#settings,
        canSettle: this.#canSettle,
      });
      if (decision.kind === "run") this.#lease.renew(rows, now);
      return decision;
    });
  }

  async #wait({ call, duplicateOf }: PendingWrite, looks: number): Promise<void> {
    const { clock } = this.#runtime;
    const oftenEnoughMs = this.#settings.graceMs / 4;
    const flight = duplicateOf === undefined ? undefined : this.#flights.get(duplicateOf);
    if (!flight) return sleep(clock, backoffMs(clock, looks, 4, Math.min(POLL_MS, oftenEnoughMs)), call.cancellation);
    flight.joiners ??= new Set();
    flight.joiners.add(call.notify);
    await call.cancellation.race(sleep(clock, oftenEnoughMs, flight.landed));
    flight.joiners.delete(call.notify);
  }

  async #run(inner: Handler, { call, identity }: PendingWrite, claimed: Claimed): Promise<Outcome> {
    const { entry, before } = claimed;
    const flight = new Flight(entry, before?.state === "unknown", this.#flightContext);
    this.#flights.set(entry.id, flight);
    this.#lease.begin();
    // An exception is a bug below, at no one knows what point.
    let outcome: Outcome = fault("unavailable", "capmesh failed during the call.", { delivery: "unknown" });
    let recorded: LedgerEntry | undefined;
    try {
      // A lost write is asked after from its beginning: the round in which it was lost may be over at the server.
      outcome = await inner(flight.carry(flight.isRepeat ? asFirstRound(call) : call));
    } finally {
      recorded = await this.#record(claimed, outcome, call);
      if (this.#flights.get(entry.id) === flight) this.#flights.delete(entry.id);
      flight.landed.cancel();
    }
    // Under another key than the first: that key must get this result from now on, and no second effect.
    if (recorded?.state === "done" && entry.id !== identity.id && identity.isKeyChosen) {
      await this.#decide({ call, identity, duplicateOf: entry.id, leasesSeen: undefined }).catch(() => {});
    }
    if (outcome.kind !== "fault" || recorded?.state !== "unknown") return outcome;
    if (call.cancellation.cancelled) return cancelledWrite(outcome, recorded);
    return outcomeUnknown(recorded, this.#runtime.clock.now(), outcome);
  }

  /** If the store fails, the caller still gets the outcome, and the entry stays claimed until it can be recorded. */
  async #record({ entry, before }: Claimed, outcome: Outcome, call: Call): Promise<LedgerEntry | undefined> {
    const { clock, logger } = this.#runtime;
    const endOf = (current: LedgerEntry) => {
      const next = ended(current, before, outcome, clock.now(), this.#settings);
      return next?.state === "unknown" ? { ...next, arguments: call.arguments } : next;
    };
    if (outcome.kind === "task") await this.#tasks.remember(call, outcome, entry);
    try {
      return await this.#lease.end((rows) => {
        const current = rows.get(entry.id);
        // While this process was held up, another may have taken over, or a person settled it.
        if (!isSameClaim(current, entry)) return endOf(entry);
        const next = endOf(current);
        if (next) rows.put(next);
        else rows.delete(entry.id);
        return next;
      });
    } catch (err) {
      logger.error({ err, tool: entry.capability }, `Cannot record the end of a write yet: ${messageOf(err)}`);
      return endOf(entry);
    }
  }
}
