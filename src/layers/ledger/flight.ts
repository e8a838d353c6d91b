import type { Call } from "../../core/call.js";
import { Cancellation } from "../../core/cancellation.js";
import type { Claim } from "../../core/claim.js";
import type { Clock, Timer } from "../../core/clock.js";
import type { LedgerEntry, LedgerStore } from "../../core/ledger-store.js";
import type { Notify } from "../../core/messages.js";
import { isSameClaim, upstreamKeyOf } from "./entries.js";

export interface FlightContext {
  readonly store: LedgerStore;
  readonly clock: Clock;
  readonly graceMs: number;
}

/** A claimed write that runs in this process. */
export class Flight implements Claim {
  readonly key: string;
  readonly upstreamKey: string;
  readonly isKeyChosen: boolean;
  readonly isRepeat: boolean;
  ledger: string | undefined;
  /** Cancelled once the end is recorded, which wakes the duplicates that wait for it. */
  readonly landed = new Cancellation();
  /** Duplicates that also get its progress. */
  joiners: Set<Notify> | undefined;
  readonly #entry: LedgerEntry;
  readonly #context: FlightContext;
  #grace: Timer | undefined;

  constructor(entry: LedgerEntry, isRepeat: boolean, context: FlightContext) {
    this.key = entry.key;
    this.upstreamKey = upstreamKeyOf(entry);
    this.isKeyChosen = entry.isKeyChosen;
    this.isRepeat = isRepeat;
    this.ledger = entry.ledger;
    this.#entry = entry;
    this.#context = context;
  }

  /** The call as it goes on below the ledger. */
  carry(call: Call): Call {
    if (call.key === undefined) return { ...call, claim: this };
    // Modern MCP cancels by closing the response, which looks like a lost connection. A resend may be on its way.
    const cancellation = new Cancellation();
    const onCancel = () =>
      call.cancellation.byDisconnect ? this.#cancelUnlessWanted(cancellation) : cancellation.cancel();
    call.cancellation.on(onCancel);
    this.landed.on(() => {
      call.cancellation.off(onCancel);
      this.#grace?.cancel();
    });
    const notify: Notify = (notification) => {
      call.notify(notification);
      for (const joiner of this.joiners ?? []) joiner(notification);
    };
    return { ...call, claim: this, cancellation, notify };
  }

  async moveTo(ledger: string | undefined): Promise<boolean> {
    const moving = this.#context.store.transact((rows) => {
      const entry = rows.get(this.#entry.id);
      const isOurs = isSameClaim(entry, this.#entry);
      if (isOurs) rows.put({ ...entry, ledger });
      return isOurs;
    });
    const isMoved = await moving.catch(() => false);
    if (isMoved) this.ledger = ledger;
    return isMoved;
  }

  #cancelUnlessWanted(cancellation: Cancellation): void {
    const { store, clock, graceMs } = this.#context;
    this.#grace = clock.after(graceMs, async () => {
      const entry = await store.transact((rows) => rows.get(this.#entry.id)).catch(() => undefined);
      if (this.landed.cancelled) return;
      if ((entry?.wantedUntil ?? 0) > clock.now()) this.#cancelUnlessWanted(cancellation);
      else cancellation.cancel();
    });
  }
}
