import type { Caller } from "../core/caller.js";
import type { Catalog, ListName } from "../core/catalog.js";
import { type Clock, within } from "../core/clock.js";
import type { Discovery } from "./discovery.js";
import type { Member } from "./member.js";

/** One caller's own listings: of servers to which it brings its own credentials, or whose lists changed in its session. */
export class View {
  catalog: Catalog | undefined;
  /** Set while a first listing is under way. */
  pending: Promise<unknown> | undefined;
  readonly #own = new Map<Member, Discovery>();
  readonly #changed: (lists: readonly ListName[]) => void;
  readonly #clock: Clock;
  /** As it last came, with its newest credentials. */
  #caller: Caller;

  constructor(caller: Caller, clock: Clock, changed: (lists: readonly ListName[]) => void) {
    this.#caller = caller;
    this.#clock = clock;
    this.#changed = changed;
  }

  /** A personal member's shared listing is the operator's, and not for this caller to see. */
  discoveryOf(member: Member): Discovery {
    const own = this.#own.get(member);
    return own && (own.listing || member.connection.personal) ? own : member.discovery;
  }

  own(member: Member, create: boolean): Discovery | undefined {
    if (create && !this.#own.has(member)) {
      const discovery = member.discover(
        () => this.#caller,
        (lists) => {
          this.catalog = undefined;
          this.#changed(lists);
        },
      );
      this.#own.set(member, discovery);
      this.catalog = undefined;
    }
    return this.#own.get(member);
  }

  /** Lists what is due. Nothing is listed for a caller who is away. */
  visit(caller: Caller, personal: readonly Member[]): void {
    this.#caller = caller;
    for (const member of personal) this.own(member, true);
    for (const [member, discovery] of this.#own) {
      if (!discovery.isDue) continue;
      if (!member.connection.personal && !member.connection.isOpen(caller)) {
        // What was particular to the caller's session has ended with it, and a listing is no reason to start another.
        this.forget(member);
        continue;
      }
      const listed = discovery.refresh();
      // A server that was silent the last time holds up nobody again.
      const isWorthWaiting = !discovery.listing && (discovery.cause?.step ?? "login") === "login";
      if (isWorthWaiting) this.#waitFor(within(this.#clock, member.server.startTimeoutMs, listed));
    }
  }

  refresh(): Promise<unknown> {
    return Promise.all(
      [...this.#own].map(([{ server }, discovery]) => within(this.#clock, server.startTimeoutMs, discovery.refresh())),
    );
  }

  forget(member: Member): void {
    const discovery = this.#own.get(member);
    if (!discovery) return;
    member.dismiss(discovery);
    this.#own.delete(member);
    this.catalog = undefined;
  }

  stop(): void {
    for (const member of this.#own.keys()) this.forget(member);
  }

  #waitFor(listed: Promise<unknown>): void {
    const pending = Promise.all([this.pending, listed]).then(() => {
      if (this.pending === pending) this.pending = undefined;
    });
    this.pending = pending;
  }
}
