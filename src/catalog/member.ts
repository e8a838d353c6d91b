import { type Caller, LOCAL } from "../core/caller.js";
import { changeNoticeOf, type ListName } from "../core/catalog.js";
import { within } from "../core/clock.js";
import type { Connection, ConnectionEvents } from "../core/connection.js";
import { digest } from "../core/digest.js";
import type { JsonObject } from "../core/json.js";
import type { Notification } from "../core/messages.js";
import { type Fault, messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { Endpoint, ServerSettings } from "../core/settings.js";
import type { Table } from "../core/store.js";
import { Discovery } from "./discovery.js";
import type { Listing, Offered } from "./listing.js";
import { vet } from "./vet.js";

/** How long a lazy server is listed from memory without ever being started. */
const REMEMBER_MS = 30 * 24 * 60 * 60_000;

export interface MemberContext {
  readonly runtime: Runtime;
  readonly clientCapabilities: Readonly<JsonObject>;
  connect(id: string, server: ServerSettings, endpoint: Endpoint, events: ConnectionEvents): Connection;
  /** The caller's own discovery of this member, where it needs one or has one. */
  discoveryFor(member: Member, caller: Caller, create: boolean): Discovery | undefined;
  changed(member: Member, lists: readonly ListName[]): void;
  notified(caller: Caller, notification: Notification): void;
}

/** One replica in the directory: its connection, what it offers, and the log of its ups and downs. */
export class Member {
  readonly server: ServerSettings;
  readonly connection: Connection;
  readonly discovery: Discovery;
  /** Resolves once it has been listed or has failed, or its start timeout is over. */
  readonly started: Promise<void>;
  readonly #context: MemberContext;
  readonly #remembered: Table<Offered>;
  readonly #key: string;
  readonly #isCommand: boolean;
  readonly #callersOwn = new Set<Discovery>();
  #reported: { cause: Fault | undefined; listing: Listing | undefined } = { cause: undefined, listing: undefined };
  #isStopped = false;

  constructor(id: string, server: ServerSettings, endpoint: Endpoint, context: MemberContext) {
    const { clock, logger, store } = context.runtime;
    this.server = server;
    this.#context = context;
    this.#remembered = store.table("listings");
    this.#key = digest(endpoint);
    this.#isCommand = endpoint.kind === "command";
    this.connection = context.connect(id, server, endpoint, {
      opened: (caller) => this.#opened(caller),
      lost: (caller, cause) => this.#discoveryFor(caller, false)?.lost(cause),
      outOfSight: () => {
        this.discovery.suspect("unseen");
        for (const discovery of this.#callersOwn) discovery.suspect("unseen");
      },
      vet: (call) => vet(call, this.#discoveryFor(call.caller, false) ?? this.discovery),
      notified: (caller, { method, params }) => {
        if (!method.endsWith("/list_changed")) return context.notified(caller, { method, params });
        const discovery = this.#discoveryFor(caller, true);
        if (method === changeNoticeOf("tools")) discovery?.suspect("changed");
        void discovery?.refresh();
      },
    });
    this.discovery = this.discover(
      () => LOCAL,
      (lists) => {
        this.#report();
        context.changed(this, lists);
      },
    );
    this.started = within(clock, server.startTimeoutMs, this.#start()).then(() => {
      if (this.discovery.listing || this.discovery.cause || this.#isStopped) return;
      logger.warn(
        { server: id },
        `\`${id}\` has not answered within ${server.startTimeoutMs / 1000} s. It joins when it does.`,
      );
    });
  }

  discover(caller: () => Caller, changed: (lists: readonly ListName[]) => void): Discovery {
    const { runtime, clientCapabilities } = this.#context;
    const { connection, server } = this;
    const inBackground = caller().id === LOCAL.id;
    const discovery = new Discovery({
      connection,
      server,
      caller,
      clientCapabilities,
      inBackground,
      clock: runtime.clock,
      changed,
    });
    if (!inBackground) this.#callersOwn.add(discovery);
    return discovery;
  }

  /** Ends a caller's own discovery. */
  dismiss(discovery: Discovery): void {
    discovery.stop();
    this.#callersOwn.delete(discovery);
  }

  /** Stops listing. Calls can still be made until `connection.close()`. */
  stop(): void {
    this.#isStopped = true;
    this.discovery.stop();
  }

  async #start(): Promise<void> {
    // A store that cannot be read only means that the server is asked.
    const offered = this.server.lazy && (await this.#remembered.get(this.#key).catch(() => undefined));
    if (offered) this.discovery.restore(offered);
    else await this.#listAndRelease();
  }

  async #listAndRelease(): Promise<void> {
    await this.discovery.refresh();
    if (this.server.lazy) this.connection.release(LOCAL);
  }

  #opened(caller: Caller): void {
    // A caller's child may be a newer program than the operator's, which is running still.
    const discovery = this.#discoveryFor(caller, this.#isCommand);
    (discovery ?? this.discovery).suspect("changed");
    void discovery?.refresh();
    // A lazy server that only other callers wake would otherwise be listed from memory for ever.
    if (!discovery || (this.server.lazy && this.discovery.isDue)) void this.#listAndRelease();
  }

  #discoveryFor(caller: Caller, create: boolean): Discovery | undefined {
    return caller.id === LOCAL.id ? this.discovery : this.#context.discoveryFor(this, caller, create);
  }

  #report(): void {
    const { logger } = this.#context.runtime;
    const { cause, listing } = this.discovery;
    const before = this.#reported;
    const server = this.connection.id;
    this.#reported = { cause, listing };
    if (cause)
      logger.warn({ server, step: cause.step, detail: cause.detail }, `\`${server}\` is down. ${cause.message}`);
    else if (before.cause) logger.info({ server }, `\`${server}\` is up.`);
    if (!listing || listing === before.listing) return;
    const known = new Set(before.listing?.setAside.map(({ tool }) => tool));
    for (const { tool, reason } of listing.setAside) {
      if (!known.has(tool))
        logger.warn({ server, tool }, `The tool \`${tool}\` of \`${server}\` is set aside: ${reason}.`);
    }
    // A later start cannot tell that lists were the operator's alone until it has connected.
    if (this.server.lazy && this.connection.isOpen(LOCAL) && !this.connection.personal) this.#remember(listing);
  }

  #remember({ lists, instructions, hasResources }: Listing): void {
    const { clock, logger } = this.#context.runtime;
    const row = { value: { lists, instructions, hasResources }, expiresAt: clock.now() + REMEMBER_MS };
    this.#remembered
      .update(this.#key, () => row)
      .catch((error) =>
        logger.warn({ server: this.connection.id }, `Cannot store the server's lists: ${messageOf(error)}`),
      );
  }
}
