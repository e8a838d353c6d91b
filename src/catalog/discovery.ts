import { createCall } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import type { ListName } from "../core/catalog.js";
import { backoffMs, type Clock, sleep, type Timer } from "../core/clock.js";
import type { Connection } from "../core/connection.js";
import { type Deferred, deferred } from "../core/deferred.js";
import type { JsonObject } from "../core/json.js";
import type { Fault } from "../core/outcome.js";
import type { ServerSettings } from "../core/settings.js";
import { fetchOffer } from "./fetch-offer.js";
import { changedLists, type Listing, NO_LISTS, type Offered, prepareListing } from "./listing.js";

const SHORTEST_TTL_MS = 100;
/** Listings in a row that may be dropped as outdated. After that a server that changes without end is paced. */
const MAX_OUTDATED = 3;
const PACE_MS = 100;
/** A server that has been up this long starts with a clean record. */
const STABLE_MS = 10_000;

export interface DiscoveryOptions {
  readonly connection: Connection;
  readonly server: ServerSettings;
  /** The same identity each time, with its newest credentials. */
  caller(): Caller;
  readonly clientCapabilities: Readonly<JsonObject>;
  /** Whether it lists again by itself, after a failure or the cache time. If not, its owner asks when `isDue`. */
  readonly inBackground: boolean;
  readonly clock: Clock;
  /** The listing or the cause has changed. */
  changed(lists: readonly ListName[]): void;
}

/** `changed`: the server said so, or has a new session. `unseen`: it could have been replaced without our noticing. */
export type Doubt = "changed" | "unseen";

/** Keeps what one replica offers to one caller up to date. */
export class Discovery {
  /** The last that the server offered. It outlasts an outage, so that tools that were handed out keep their meaning. */
  listing: Listing | undefined;
  /** Why the server is down, if it is. */
  cause: Fault | undefined;
  /** The listing's tools, by the names that the server knows them under. */
  definitions: ReadonlyMap<string, Readonly<JsonObject>> = new Map();
  /** What speaks against the listing, until one that began later has come. */
  doubt: Doubt | undefined;
  /** The part of that which arose after the last listing began. */
  #newDoubt: Doubt | undefined;
  readonly #options: DiscoveryOptions;
  readonly #stopped = new Cancellation();
  /** Shared by all who have asked for a listing that has not begun. */
  #request: Deferred<void> | undefined;
  readonly #taken: Deferred<void>[] = [];
  /** A loss during a listing, which may have had all its answers by then. */
  #lostMeanwhile: Fault | undefined;
  /** A first sign-in changes who may see the listing, even where the listing stays the same. */
  #wasPersonal = false;
  #isRunning = false;
  #failures = 0;
  #failedAt = 0;
  #dueAt = 0;
  #timer: Timer | undefined;

  constructor(options: DiscoveryOptions) {
    this.#options = options;
  }

  get isDue(): boolean {
    return !this.#isRunning && this.#options.clock.elapsed() >= this.#dueAt;
  }

  /** Resolves once the server has been listed, or has failed, after this moment. */
  refresh(): Promise<void> {
    this.#request ??= deferred();
    const { promise } = this.#request;
    if (!this.#isRunning) void this.#run();
    return promise;
  }

  suspect(doubt: Doubt): void {
    if (this.doubt !== "changed") this.doubt = doubt;
    if (this.#newDoubt !== "changed") this.#newDoubt = doubt;
  }

  /** Like `refresh`, but a listing that is under way will do if it began after the last doubt arose. */
  verify(): Promise<void> {
    return (this.#newDoubt ? undefined : this.#taken.at(-1)?.promise) ?? this.refresh();
  }

  /** Takes the server's word from an earlier run. */
  restore(offered: Offered): void {
    this.#publish(offered);
  }

  lost(cause: Fault): void {
    this.suspect("changed");
    if (this.#isRunning) this.#lostMeanwhile = cause;
    else if (!this.cause && !this.#stopped.cancelled) this.#fail(cause);
  }

  stop(): void {
    this.#stopped.cancel();
    this.#timer?.cancel();
  }

  get #isWanted(): boolean {
    return this.#request !== undefined;
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    let cause: Fault | undefined;
    for (let round = 1; this.#isWanted && !cause && !this.#stopped.cancelled; round++) {
      if (round > MAX_OUTDATED + 1) await sleep(this.#options.clock, PACE_MS, this.#stopped);
      cause = await this.#list(round <= MAX_OUTDATED);
    }
    this.#isRunning = false;
    this.#takeRequests();
    this.#answerRequests();
    cause ??= this.#lostMeanwhile;
    if (cause && !this.#stopped.cancelled) this.#fail(cause);
  }

  async #list(mayDrop: boolean): Promise<Fault | undefined> {
    const { connection, server, caller, clientCapabilities, clock } = this.#options;
    const asker = { caller: caller(), cancellation: this.#stopped, clientCapabilities };
    const hello = await connection.handle(createCall({ ...asker, method: "server/discover" }));
    if (hello.kind !== "result") return hello as Fault;
    // Only now: opening the session asks for a listing too, and this is it.
    this.#takeRequests();
    this.#lostMeanwhile = this.#newDoubt = undefined;

    const accept = (offered: Offered) => {
      this.doubt = this.#newDoubt;
      this.#publish(offered);
      this.#answerRequests();
    };
    const previous = this.listing?.lists ?? NO_LISTS;
    const offer = await fetchOffer({
      connection,
      server,
      asker,
      greeting: hello.result,
      previous,
      clock,
      early: accept,
    });
    if (offer.kind === "fault") return offer;
    // The lists changed while they were fetched, so the next round has newer ones.
    if (this.#isWanted && mayDrop) return undefined;
    const ttlMs = Math.max(SHORTEST_TTL_MS, Number.isFinite(offer.ttlMs) ? offer.ttlMs : server.cacheTtlMs);
    // In whole percents: Node keeps a list for each distinct delay of a housekeeping timer, even a cancelled one.
    this.#schedule(ttlMs * (1 + Math.floor(clock.random() * 10) / 100));
    accept(offer.offered);
    return undefined;
  }

  /** Whoever has asked so far is served by the listing that begins now. */
  #takeRequests(): void {
    if (this.#request) this.#taken.push(this.#request);
    this.#request = undefined;
  }

  #answerRequests(): void {
    for (const request of this.#taken.splice(0)) request.resolve();
  }

  #publish(offered: Offered): void {
    if (this.#stopped.cancelled) return;
    const before = this.listing;
    const lists = changedLists(before?.lists ?? NO_LISTS, offered.lists);
    const isSame =
      before &&
      lists.length === 0 &&
      before.instructions === offered.instructions &&
      before.hasResources === offered.hasResources;
    const { personal } = this.#options.connection;
    if (isSame && !this.cause && personal === this.#wasPersonal) return;
    this.#wasPersonal = personal;
    if (!isSame) {
      this.listing = prepareListing(offered, this.#options.server);
      this.definitions = new Map(this.listing.tools.map(({ listedAs, contract }) => [listedAs, contract.definition]));
    }
    this.cause = undefined;
    this.#options.changed(lists);
  }

  #fail(cause: Fault): void {
    const { clock, changed } = this.#options;
    if (!this.cause && clock.elapsed() - this.#failedAt > STABLE_MS) this.#failures = 0;
    this.#failedAt = clock.elapsed();
    const isNews = this.cause?.message !== cause.message;
    this.cause = cause;
    // Starting a process costs far more than trying a port.
    const mostMs = cause.step === "spawn" ? Math.min(30_000, 2000 + 250 * this.#failures) : 2000;
    this.#schedule(Math.max(cause.retryAfterMs ?? 0, backoffMs(clock, ++this.#failures, 200, mostMs)));
    if (isNews) changed([]);
  }

  #schedule(delayMs: number): void {
    const { clock, connection, server, caller, inBackground } = this.#options;
    this.#dueAt = clock.elapsed() + delayMs;
    this.#timer?.cancel();
    if (!inBackground || this.#stopped.cancelled) return;
    this.#timer = clock.later(delayMs, () => {
      const isAsleep = server.lazy && this.listing !== undefined && !connection.isOpen(caller());
      if (!isAsleep) void this.refresh();
    });
  }
}
