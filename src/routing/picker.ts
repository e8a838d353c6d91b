import { LRUCache } from "lru-cache";
import type { Call } from "../core/call.js";
import type { Provider } from "../core/capability.js";
import type { Clock } from "../core/clock.js";
import type { CapabilitySettings, CostOfProvider } from "../core/settings.js";
import type { StationOf } from "./station.js";

/** Callers whose replica is remembered. One that is forgotten starts a session wherever it is sent next. */
const MAX_HOMES = 100_000;

type Providers = readonly [Provider, ...Provider[]];

/** Chooses among providers that are equally healthy. */
export class Picker {
  readonly #stationOf: StationOf;
  readonly #clock: Clock;
  /** The replica that holds each caller's session, by server and caller. */
  readonly #homes = new LRUCache<string, string>({ maxSize: MAX_HOMES, sizeCalculation: () => 1 });

  constructor(stationOf: StationOf, clock: Clock) {
    this.#stationOf = stationOf;
    this.#clock = clock;
  }

  pick(candidates: Providers, call: Call): Provider {
    if (call.target?.providers.length === 1) return candidates[0];
    const chosen = candidates.length === 1 ? candidates[0] : this.#byStrategy(candidates, call.target?.settings ?? {});
    const { server, hasSessions } = chosen.replica;
    return hasSessions && server.share === "caller" ? this.#home(chosen, candidates, call) : chosen;
  }

  #byStrategy(candidates: Providers, { strategy, prefer }: CapabilitySettings): Provider {
    if (typeof strategy === "function") return this.#cheapest(candidates, strategy);
    if (strategy === "first") return candidates[0];
    if (strategy === "balanced") return this.#lessBusyOfTwo(candidates);
    const leader = strategy === "weighted" ? this.#byWeight(candidates) : byTags(candidates, prefer);
    return this.#lessBusyOfTwo(candidates.filter(({ replica }) => replica.server.name === leader.replica.server.name));
  }

  /** A session moves only when its replica has failed. While that is merely slow to answer, calls go round it. */
  #home(chosen: Provider, candidates: Providers, { caller, target }: Call): Provider {
    const { name } = chosen.replica.server;
    const key = `${name.length}:${name}${caller.id}`;
    const homeId = this.#homes.get(key);
    const home = target?.providers.find(({ replica }) => replica.id === homeId);
    if (home && candidates.includes(home)) return home;
    const health = home && this.#stationOf(home.replica).health;
    if (health?.breaker !== "closed" || health.isUnreachable) this.#homes.set(key, chosen.replica.id);
    return chosen;
  }

  #lessBusyOfTwo(candidates: readonly Provider[]): Provider {
    const { length } = candidates;
    const at = Math.floor(this.#clock.random() * length);
    const first = candidates[at] as Provider;
    const second = candidates[(at + 1 + Math.floor(this.#clock.random() * (length - 1))) % length] as Provider;
    return this.#stationOf(second.replica).load < this.#stationOf(first.replica).load ? second : first;
  }

  /** A weight is a whole server's, however many replicas it has. */
  #byWeight(candidates: Providers): Provider {
    const servers = [...new Map(candidates.map((provider) => [provider.replica.server.name, provider])).values()];
    let left = this.#clock.random() * servers.reduce((sum, { replica }) => sum + replica.server.weight, 0);
    for (const provider of servers) {
      left -= provider.replica.server.weight;
      if (left < 0) return provider;
    }
    return candidates[0];
  }

  #cheapest(candidates: Providers, costOf: CostOfProvider): Provider {
    const costs = candidates.map(({ replica }) => {
      const { name, tags, weight } = replica.server;
      const { health, load } = this.#stationOf(replica);
      return costOf({ id: replica.id, server: name, latencyMs: health.latencyMs, load, tags, weight });
    });
    return candidates[costs.indexOf(Math.min(...costs))] ?? candidates[0];
  }
}

/** The first provider that has the best of the preferred tags, or else simply the first. */
function byTags(candidates: Providers, prefer: readonly string[] = []): Provider {
  for (const tag of prefer) {
    const tagged = candidates.find(
      ({ replica, contract }) => replica.server.tags.includes(tag) || contract?.tags.includes(tag),
    );
    if (tagged) return tagged;
  }
  return candidates[0];
}
