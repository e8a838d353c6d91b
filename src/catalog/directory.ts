import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import { type Caller, LOCAL } from "../core/caller.js";
import { type Catalog, changeNoticeOf, type ListName } from "../core/catalog.js";
import { within } from "../core/clock.js";
import { MAX_CALLER_VIEWS } from "../core/limits.js";
import type { Endpoint, ServerSettings } from "../core/settings.js";
import { Watchers } from "../core/watchers.js";
import { buildCatalog } from "./build-catalog.js";
import type { Discovery } from "./discovery.js";
import { changedLists, NO_LISTS } from "./listing.js";
import { Member, type MemberContext } from "./member.js";
import type { Absentee } from "./missing.js";
import type { Rules } from "./pool.js";
import { View } from "./view.js";

/** An entry of the config, at work. */
export interface Entry {
  readonly server: ServerSettings;
  readonly members: readonly Member[];
}

export type DirectoryOptions = Pick<MemberContext, "runtime" | "clientCapabilities" | "connect">;

/** The servers of the moment, and the catalog that each caller sees. Catalogs are built when they are next read. */
export class Directory {
  readonly watchers = new Watchers();
  entries: readonly Entry[] = [];
  readonly #context: MemberContext;
  readonly #views = new LRUCache<string, View>({ max: MAX_CALLER_VIEWS, dispose: (view) => view.stop() });
  #members = new Set<Member>();
  #personal: readonly Member[] = [];
  #rules: Rules = { settingsOf: () => ({}) };
  #reported = new Set<string>();
  #shared: Catalog | undefined;

  constructor(options: DirectoryOptions) {
    this.#context = {
      ...options,
      discoveryFor: (member, caller, create) =>
        (create ? this.#viewOf(caller) : this.#views.get(caller.id))?.own(member, create),
      changed: (member, lists) => this.#members.has(member) && this.#changed(lists),
      notified: (caller, notification) => this.watchers.tell(caller, notification),
    };
  }

  /**
   * Starts to discover a server. Callers see nothing of it until it is published. Where only the replicas differ from
   * `previous`, those that stay are kept, with their sessions.
   */
  enlist(server: ServerSettings, previous: Entry | undefined): Entry {
    const { name, endpoints, problem } = server;
    if (problem)
      this.#context.runtime.logger.warn({ server: name, step: "config" }, `\`${name}\` cannot start. ${problem}`);
    const kept = previous && isDeepStrictEqual({ ...previous.server, endpoints }, server) ? previous : undefined;
    const members = endpoints.map((endpoint, index) => {
      const id = replicaId(server, endpoint, index);
      const same = kept?.members.find(
        ({ connection }, at) => connection.id === id && isDeepStrictEqual(kept.server.endpoints[at], endpoint),
      );
      return same ?? new Member(id, server, endpoint, this.#context);
    });
    return { server, members };
  }

  /** Puts these entries in the place of all that were there, in one step. */
  publish(entries: readonly Entry[], rules: Rules): void {
    const before = this.entries.length > 0 ? this.current(LOCAL).lists : NO_LISTS;
    const members = new Set(entries.flatMap((entry) => entry.members));
    for (const member of this.#members) {
      if (members.has(member)) continue;
      member.stop();
      for (const view of this.#views.values()) view.forget(member);
    }
    this.entries = entries;
    this.#members = members;
    this.#rules = rules;
    this.#shared = undefined;
    this.#changed(changedLists(before, this.current(LOCAL).lists));
  }

  /** A promise only while something that the caller alone can list is listed for the first time. */
  catalog(caller: Caller): Catalog | Promise<Catalog> {
    const view = this.#visit(caller);
    return view?.pending ? view.pending.then(() => this.#catalogOf(view)) : this.#catalogOf(view);
  }

  current(caller: Caller): Catalog {
    return this.#catalogOf(this.#visit(caller));
  }

  /** Lists every server again, but for lazy ones that are asleep. */
  async refresh(caller: Caller): Promise<void> {
    const { clock } = this.#context.runtime;
    const awake = [...this.#members].filter(
      ({ server, connection, discovery }) => !server.lazy || !discovery.listing || connection.isOpen(LOCAL),
    );
    const listed = awake.map(({ server, discovery }) => within(clock, server.startTimeoutMs, discovery.refresh()));
    await Promise.all([...listed, this.#views.get(caller.id)?.refresh()]);
  }

  /** Ends the callers' own discoveries. */
  stop(): void {
    this.#views.clear();
  }

  #visit(caller: Caller): View | undefined {
    if (caller.id === LOCAL.id) return undefined;
    const view = this.#personal.length > 0 ? this.#viewOf(caller) : this.#views.get(caller.id);
    view?.visit(caller, this.#personal);
    return view;
  }

  #viewOf(caller: Caller): View {
    const known = this.#views.get(caller.id);
    if (known) return known;
    const view = new View(caller, this.#context.runtime.clock, (lists) => {
      for (const method of new Set(lists.map(changeNoticeOf))) this.watchers.tell(caller, { method });
    });
    this.#views.set(caller.id, view);
    return view;
  }

  #catalogOf(view: View | undefined): Catalog {
    if (view) {
      view.catalog ??= this.#build((member) => view.discoveryOf(member));
      return view.catalog;
    }
    this.#shared ??= this.#reportLeftOut(this.#build((member) => member.discovery));
    return this.#shared;
  }

  /** Each is warned of once, for as long as it stays left out for the same reason. */
  #reportLeftOut(catalog: Catalog): Catalog {
    const before = this.#reported;
    this.#reported = new Set();
    for (const { capability, provider, reason } of catalog.leftOut) {
      const message = `\`${capability}\` of \`${provider}\` is not served. ${reason}`;
      this.#reported.add(message);
      if (!before.has(message)) this.#context.runtime.logger.warn({ server: provider, tool: capability }, message);
    }
    return catalog;
  }

  #build(discoveryOf: (member: Member) => Discovery): Catalog {
    const sources = [...this.#members].flatMap((member) => {
      const { listing } = discoveryOf(member);
      return listing ? [{ replica: member.connection, listing }] : [];
    });
    const absent = this.entries.flatMap(({ server: { name, namespace, problem }, members }): Absentee[] => {
      const discoveries = members.map(discoveryOf);
      if (discoveries.some(({ listing }) => listing)) return [];
      return [{ name, namespace, reason: problem ?? discoveries[0]?.cause?.message ?? "It is still starting." }];
    });
    return buildCatalog(sources, this.#rules, absent);
  }

  #changed(lists: readonly ListName[]): void {
    this.#shared = undefined;
    this.#personal = [...this.#members].filter(({ connection }) => connection.personal);
    for (const view of this.#views.values()) view.catalog = undefined;
    for (const method of new Set(lists.map(changeNoticeOf))) this.watchers.tellAll({ method });
  }
}

function replicaId({ name, endpoints }: ServerSettings, endpoint: Endpoint, index: number): string {
  if (endpoint.kind === "url" && endpoint.address)
    return `${name}@${[endpoint.address, new URL(endpoint.url).port].filter(Boolean).join(":")}`;
  return endpoints.length > 1 ? `${name}#${index + 1}` : name;
}
