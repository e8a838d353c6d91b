import { promises as dns } from "node:dns";
import { isIP } from "node:net";
import { type Clock, type Timer, within } from "../core/clock.js";
import type { Endpoint, ServerSettings } from "../core/settings.js";

const QUERY_MS = 2000;
const SHORTEST_TTL_MS = 1000;
const LONGEST_TTL_MS = 300_000;
/** For an answer that comes with no TTL, and for no answer. */
const DEFAULT_TTL_MS = 5000;

interface Host {
  addresses: readonly string[];
  askedAt: number;
  asking: Promise<void> | undefined;
  timer: Timer | undefined;
}

/** Keeps the addresses of the hosts that have `dns: true`, each of which is a replica. */
export class AddressBook {
  readonly #clock: Clock;
  readonly #changed: () => void;
  readonly #hosts = new Map<string, Host>();

  constructor(clock: Clock, changed: () => void) {
    this.#clock = clock;
    this.#changed = changed;
  }

  /** Follows these servers' hosts from now on, and no others. A promise if any is new, for its first answer. */
  follow(servers: readonly ServerSettings[]): Promise<unknown> | undefined {
    const names = new Set(servers.flatMap(hostsOf));
    for (const [name, host] of this.#hosts) {
      if (names.delete(name)) continue;
      host.timer?.cancel();
      this.#hosts.delete(name);
    }
    const answers = [...names].map((name) => {
      const host: Host = { addresses: [], askedAt: 0, asking: undefined, timer: undefined };
      this.#hosts.set(name, host);
      return this.#ask(name, host);
    });
    return answers.length > 0 ? Promise.all(answers) : undefined;
  }

  /** With an endpoint for each address. A host that has none yet stays as it is, and fails with the usual cause. */
  expand(server: ServerSettings): ServerSettings {
    if (!server.dns) return server;
    const endpoints = server.endpoints.flatMap((endpoint): Endpoint[] => {
      const addresses = this.#hosts.get(hostOf(endpoint) ?? "")?.addresses ?? [];
      return endpoint.kind === "url" && addresses.length > 0
        ? addresses.map((address) => ({ ...endpoint, address }))
        : [endpoint];
    });
    return { ...server, endpoints };
  }

  /** A connection has failed, so the server's addresses may have moved before their time. */
  doubt(server: ServerSettings): void {
    for (const name of hostsOf(server)) {
      const host = this.#hosts.get(name);
      if (host && !host.asking) this.#askIn(host.askedAt + SHORTEST_TTL_MS - this.#clock.elapsed(), name, host);
    }
  }

  #askIn(delayMs: number, name: string, host: Host): void {
    host.timer?.cancel();
    host.timer = this.#clock.later(Math.max(0, delayMs), () => this.#ask(name, host));
  }

  #ask(name: string, host: Host): Promise<void> {
    host.askedAt = this.#clock.elapsed();
    host.asking = this.#query(name).then(({ addresses, ttlMs }) => {
      host.asking = undefined;
      if (this.#hosts.get(name) !== host) return;
      this.#askIn(Math.min(LONGEST_TTL_MS, Math.max(SHORTEST_TTL_MS, ttlMs)), name, host);
      // No answer takes no replica away: the name server may be the only thing that is down.
      if (addresses.length === 0 || addresses.join() === host.addresses.join()) return;
      host.addresses = addresses;
      this.#changed();
    });
    return host.asking;
  }

  /** DNS itself gives a TTL. The system's resolver gives none, but knows search domains and the hosts file. */
  async #query(name: string): Promise<{ addresses: string[]; ttlMs: number }> {
    const records = async (query: Promise<{ address: string; ttl?: number }[]>) => {
      const found = await within(
        this.#clock,
        QUERY_MS,
        query.catch(() => []),
      );
      return found?.length ? found : undefined;
    };
    const inDns =
      name.includes(".") &&
      ((await records(dns.resolve4(name, { ttl: true }))) ?? (await records(dns.resolve6(name, { ttl: true }))));
    const found = inDns || ((await records(dns.lookup(name, { all: true }))) ?? []);
    // A host with both kinds of address would otherwise count twice.
    const family = Math.min(...found.map(({ address }) => isIP(address)));
    const addresses = [...new Set(found.map(({ address }) => address))]
      .filter((address) => isIP(address) === family)
      .sort();
    const ttls = found.flatMap(({ ttl }) => ttl ?? []);
    return { addresses, ttlMs: ttls.length > 0 ? Math.min(...ttls) * 1000 : DEFAULT_TTL_MS };
  }
}

function hostOf(endpoint: Endpoint): string | undefined {
  const name = endpoint.kind === "url" && !endpoint.socket ? new URL(endpoint.url).hostname : undefined;
  return name && !isIP(name) && !name.startsWith("[") ? name : undefined;
}

function hostsOf({ dns, endpoints }: ServerSettings): string[] {
  return dns ? endpoints.flatMap((endpoint) => hostOf(endpoint) ?? []) : [];
}
