import { loadSettings } from "../../src/mesh/config/load.js";
import { Controls } from "../../src/mesh/controls.js";
import { createPipeline } from "../../src/mesh/pipeline.js";

const NEVER = () => new Promise(() => {});
const QUIET = { debug() {}, info() {}, warn() {}, error() {} };

export const LEDGER = { leaseMs: 2000, holdMs: 300_000, retainMs: 86_400_000, graceMs: 400 };
const SETTINGS = { ...(await loadSettings({ servers: {}, state: "memory", audit: false })), ledger: LEDGER };

/**
 * A simulated process: the real pipeline and ledger on a store that outlives it. Once it is killed its timers never
 * fire and its commits never land. A commit takes time, and sometimes fails.
 */
export function startHost(world, store, { catalog, canSettle, endOf }) {
  const timers = new Set();
  const host = { isDead: false, onKill: new Set(), timers };
  const own = (schedule) => (delayMs, action) => {
    if (host.isDead) return { cancel() {} };
    const timer = schedule(delayMs, () => {
      timers.delete(timer);
      action();
    });
    timers.add(timer);
    return { cancel: () => timers.delete(timer) && timer.cancel() };
  };
  const clock = { ...world.clock, after: own(world.clock.after), later: own(world.clock.later) };

  const transact = async (work) => {
    if (host.isDead) return NEVER();
    if (world.chance(world.storeFailureRate)) throw new Error("The disk is full");
    const result = await store.ledger.transact(work);
    if (world.chance(0.3)) await new Promise((resolve) => clock.after(world.between(1, 20), resolve));
    return host.isDead ? NEVER() : result;
  };
  const runtime = { clock, logger: QUIET, store: { ...store, ledger: { ...store.ledger, transact } } };
  const controls = new Controls(runtime, SETTINGS, { canSettle });

  return Object.assign(host, {
    clock,
    ledger: controls.ledger,
    handle: createPipeline({
      runtime,
      controls,
      catalog,
      wholeCatalog: catalog,
      onBreach() {},
      end: endOf(clock, host),
    }),
    kill() {
      host.isDead = true;
      for (const timer of timers) timer.cancel();
      timers.clear();
      for (const listener of host.onKill) listener();
    },
  });
}
