import { isDeepStrictEqual } from "node:util";
import type { Directory, Entry } from "../catalog/directory.js";
import type { Rules } from "../catalog/pool.js";
import { InFlight } from "../core/in-flight.js";
import type { ServerSettings } from "../core/settings.js";
import type { Router } from "../routing/router.js";

/**
 * Takes the directory from one set of servers to the next with no call lost. A server that is being replaced serves
 * until its successor has started, and is closed only after its last call.
 */
export class Roster {
  readonly #directory: Directory;
  readonly #router: Router;
  readonly #onRetired: (replicas: readonly string[]) => void;
  /** Every entry whose connections are open, wanted or not. */
  readonly #open = new Set<Entry>();
  readonly #starting = new Map<Entry, Promise<void>>();
  readonly #retiring = new Set<Entry>();
  readonly #closing = new Set<Promise<unknown>>();
  /** The calls into each namespace since one of its servers last retired. */
  readonly #calls = new Map<string, InFlight>();
  #wanted: readonly Entry[] = [];
  #rules!: Rules;
  #isClosed = false;

  /** `onRetired` is given the replicas of a server that the catalog no longer leads to. */
  constructor(directory: Directory, router: Router, onRetired: (replicas: readonly string[]) => void) {
    this.#onRetired = onRetired;
    this.#router = router;
    this.#directory = directory;
  }

  readonly hold = (namespace: string): InFlight => {
    const calls = this.#callsOf(namespace);
    calls.begin();
    return calls;
  };

  /** Resolves once each of the servers has listed or failed, or its start timeout is over. */
  async apply(servers: readonly ServerSettings[], rules: Rules): Promise<void> {
    if (this.#isClosed) return;
    const current = new Map([...this.#directory.entries, ...this.#wanted].map((entry) => [entry.server.name, entry]));
    this.#rules = rules;
    this.#wanted = servers.map((server) => {
      const entry = current.get(server.name);
      return entry && isDeepStrictEqual(entry.server, server) ? entry : this.#start(server, entry);
    });
    this.#publish();
    await Promise.all(this.#wanted.map((entry) => this.#starting.get(entry)));
  }

  /** Resolves when no call is running. */
  async drained(): Promise<void> {
    await Promise.all([...this.#calls.values()].map((calls) => calls.drained()));
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#directory.stop();
    await Promise.all([...this.#closing, ...[...this.#open].map((entry) => this.#close(entry))]);
  }

  #start(server: ServerSettings, previous: Entry | undefined): Entry {
    const entry = this.#directory.enlist(server, previous);
    const started = Promise.all(entry.members.map((member) => member.started)).then(() => {
      this.#starting.delete(entry);
      const isAwaited = this.#directory.entries.some((other) => !this.#wanted.includes(other));
      if (isAwaited && !this.#isClosed) this.#publish();
    });
    this.#open.add(entry);
    this.#starting.set(entry, started);
    return entry;
  }

  #publish(): void {
    const wanted = this.#wanted;
    const starting = wanted.filter((entry) => this.#starting.has(entry));
    const isSuccessor = (next: Entry, last: Entry) =>
      next.server.name === last.server.name || next.server.namespace === last.server.namespace;
    const lingering = this.#directory.entries.filter(
      (last) => !wanted.includes(last) && starting.some((next) => isSuccessor(next, last)),
    );
    const standIn = (next: Entry) => lingering.find((last) => last.server.name === next.server.name);
    const serving = new Set([...wanted.map((next) => (this.#starting.has(next) && standIn(next)) || next)]);
    for (const last of lingering) if (!wanted.some((next) => next.server.name === last.server.name)) serving.add(last);
    this.#directory.publish([...serving], this.#rules);
    this.#router.watch(
      [...serving].flatMap(({ server, members }) => (server.lazy ? [] : members.map(({ connection }) => connection))),
    );
    for (const entry of this.#open) if (!serving.has(entry) && !wanted.includes(entry)) this.#retire(entry);
  }

  #retire(entry: Entry): void {
    if (this.#retiring.has(entry)) return;
    this.#retiring.add(entry);
    const { namespace } = entry.server;
    const earlier = this.#callsOf(namespace);
    this.#calls.delete(namespace);
    // The earlier calls may also be using a server that retires later, so they count among its calls.
    const later = this.hold(namespace);
    void earlier.drained().then(() => {
      later.end();
      return this.#close(entry);
    });
    this.#onRetired(entry.members.map(({ connection }) => connection.id));
  }

  async #close(entry: Entry): Promise<void> {
    const inUse = new Set(
      this.#isClosed ? [] : [...this.#open].flatMap((other) => (other === entry ? [] : other.members)),
    );
    const members = entry.members.filter((member) => !inUse.has(member));
    // Before the wait, so that of two entries that share a member, the second to close does not leave it to the first.
    this.#open.delete(entry);
    this.#retiring.delete(entry);
    const closing = Promise.all(
      members.map((member) => {
        member.stop();
        this.#router.stationOf(member.connection).health.stop();
        return member.connection.close();
      }),
    );
    this.#closing.add(closing);
    await closing;
    this.#closing.delete(closing);
  }

  #callsOf(namespace: string): InFlight {
    let calls = this.#calls.get(namespace);
    if (!calls) {
      calls = new InFlight();
      this.#calls.set(namespace, calls);
    }
    return calls;
  }
}
