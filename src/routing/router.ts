import type { Provider, Replica } from "../core/capability.js";
import type { Clock } from "../core/clock.js";
import type { Handler, Layer } from "../core/handler.js";
import { Dispatch, type DispatchContext } from "./dispatch.js";
import { Picker } from "./picker.js";
import { Station, type StationOf } from "./station.js";

/** The end of a mesh's pipeline: sends each call to a provider, and to another where that is allowed. */
export class Router {
  readonly #stations = new WeakMap<Replica, Station>();
  readonly #context: DispatchContext;

  /** `aroundAttempts` goes around the sending of each attempt. */
  constructor(clock: Clock, aroundAttempts: Layer = (send) => send) {
    const send = aroundAttempts((call) => (call.provider as Provider).replica.handle(call));
    this.#context = { clock, send, stationOf: this.stationOf, picker: new Picker(this.stationOf, clock) };
  }

  readonly handle: Handler = (call) => new Dispatch(call, this.#context).run();

  /** Probes, in the background, those of the replicas that share a namespace with another. */
  watch(replicas: readonly Replica[]): void {
    const counts = new Map<string, number>();
    for (const { server } of replicas) counts.set(server.namespace, (counts.get(server.namespace) ?? 0) + 1);
    for (const replica of replicas) this.stationOf(replica).health.watch(counts.get(replica.server.namespace) !== 1);
  }

  readonly stationOf: StationOf = (replica) => {
    let station = this.#stations.get(replica);
    if (!station) {
      station = new Station(replica, this.#context.clock);
      this.#stations.set(replica, station);
    }
    return station;
  };
}
