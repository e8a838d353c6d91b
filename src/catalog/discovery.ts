import { createCall } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import { LIST_NAMES, LISTS, type ListName } from "../core/catalog.js";
import { backoffMs, type Clock, sleep, type Timer, within } from "../core/clock.js";
import type { Connection } from "../core/connection.js";
import { deferred } from "../core/deferred.js";
import { asObject, asString, type JsonObject } from "../core/json.js";
import { type Fault, fault } from "../core/outcome.js";
import type { ServerSettings } from "../core/settings.js";
import { fetchList } from "./fetch-list.js";
import { changedLists, type Listing, NO_LISTS, type Offered, prepareListing } from "./listing.js";

const SHORTEST_TTL_MS = 100;
/** How long the tools wait for the other lists, so that a slow list of resources does not hold them back. */
const OTHER_LISTS_MS = 1000;
/** Listings in a row that may be dropped as outdated. After that a server that changes without end is paced. */
const MAX_OUTDATED = 3;
const PACE_MS = 100;
/** A server that has been up this long starts with a clean record. */
const STABLE_MS = 10_000;

export interface DiscoveryOptions {
  readonly connection: Connection;
  readonly server: ServerSettings;
  readonly caller: Caller;
  readonly clientCapabilities: Readonly<JsonObject>;
  /** Whether it lists again by itself, after a failure or the cache time. If not, its owner asks when `isDue`. */
  readonly inBackground: boolean;
  readonly clock: Clock;
  /** The listing or the cause has changed. */
  changed(lists: readonly ListName[]): void;
}

/** Keeps what one replica offers to one caller up to date. */
export class Discovery {
  /** The last that the server offered. It outlasts an outage, so that tools that were handed out keep their meaning. */
  listing: Listing | undefined;
  /** Why the server is down, if it is. */
  cause: Fault | undefined;
  readonly #options: DiscoveryOptions;
  readonly #stopped = new Cancellation();
  /** Settles after the next listing to begin. */
  #next = deferred();
  #isWanted = false;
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
    const { promise } = this.#next;
    this.#isWanted = true;
    if (!this.#isRunning) void this.#run();
    return promise;
  }

  /** Takes the server's word from an earlier run. */
  restore(offered: Offered): void {
    this.#publish(offered);
  }

  lost(cause: Fault): void {
    if (!this.#isRunning && !this.cause) this.#fail(cause);
  }

  stop(): void {
    this.#stopped.cancel();
    this.#timer?.cancel();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    for (let round = 1; this.#isWanted && !this.#stopped.cancelled; round++) {
      if (round > MAX_OUTDATED + 1) await sleep(this.#options.clock, PACE_MS, this.#stopped);
      const cause = await this.#list(round <= MAX_OUTDATED);
      if (cause && !this.#stopped.cancelled) this.#fail(cause);
    }
    this.#isRunning = false;
    this.#next.resolve();
    this.#next = deferred();
  }

  async #list(mayDrop: boolean): Promise<Fault | undefined> {
    const { connection, server, caller, clientCapabilities, clock } = this.#options;
    const hello = await connection.handle(
      createCall({ method: "server/discover", caller, cancellation: this.#stopped }),
    );
    // Only now: opening the session asks for a listing too, and this is it.
    this.#isWanted = false;
    if (hello.kind !== "result") return hello as Fault;
    const waiting = this.#next;
    this.#next = deferred();

    const cancellation = new Cancellation();
    const cancel = () => cancellation.cancel();
    const timer = clock.after(Math.max(server.timeoutMs, server.startTimeoutMs), cancel);
    this.#stopped.on(cancel);
    const features = asObject(hello.result.capabilities);
    const lists = { ...(this.listing?.lists ?? NO_LISTS) };
    let ttlMs = Number.POSITIVE_INFINITY;
    const fetch = async (list: ListName) => {
      // Some servers have tools and forget to say so.
      const isOffered = list === "tools" || features[LISTS[list].feature];
      const fetched = isOffered
        ? await fetchList(connection.handle, list, { caller, cancellation, clientCapabilities })
        : undefined;
      if (fetched?.kind === "fault") return fetched;
      lists[list] = fetched?.entries ?? [];
      ttlMs = Math.min(ttlMs, fetched?.ttlMs ?? ttlMs);
      return undefined;
    };
    const publish = () =>
      this.#publish({
        lists: { ...lists },
        instructions: asString(hello.result.instructions),
        hasResources: Boolean(features.resources),
      });

    const [tools, ...others] = LIST_NAMES.map(fetch);
    const cause = await tools;
    const isOutdated = () => this.#isWanted && mayDrop;
    if (!cause && !(await within(clock, OTHER_LISTS_MS, Promise.all(others)))) {
      publish();
      waiting.resolve();
      await Promise.all(others);
    }
    timer.cancel();
    this.#stopped.off(cancel);
    cancel();
    if (cause || isOutdated()) void this.#next.promise.then(waiting.resolve);
    else {
      publish();
      this.#schedule(
        Math.max(SHORTEST_TTL_MS, Number.isFinite(ttlMs) ? ttlMs : server.cacheTtlMs) * (1 + clock.random() / 10),
      );
      waiting.resolve();
    }
    if (cause?.code === "cancelled")
      return fault("timeout", "The server did not list its tools in time.", { step: "contract" });
    return cause && { ...cause, step: cause.step ?? (cause.delivery === "answered" ? "contract" : undefined) };
  }

  #publish(offered: Offered): void {
    if (this.#stopped.cancelled) return;
    const before = this.listing;
    const lists = changedLists(before?.lists ?? NO_LISTS, offered.lists);
    const isSame = before && lists.length === 0 && before.instructions === offered.instructions;
    if (isSame && !this.cause) return;
    if (!isSame) this.listing = prepareListing(offered, this.#options.server);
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
      const isAsleep = server.lazy && this.listing !== undefined && !connection.isOpen(caller);
      if (!isAsleep) void this.refresh();
    });
  }
}
