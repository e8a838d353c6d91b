import { buildCatalog } from "../../src/catalog/build-catalog.js";
import { createCall } from "../../src/core/call.js";
import { Cancellation } from "../../src/core/cancellation.js";
import { sleep } from "../../src/core/clock.js";
import { fault } from "../../src/core/outcome.js";
import { policyOf } from "../../src/mesh/config/server-settings.js";
import { canAskAgain } from "../../src/routing/resend.js";
import { Router } from "../../src/routing/router.js";
import { openMemoryStore } from "../../src/store/memory-store.js";
import { virtualClock } from "../support/virtual-clock.js";
import { startHost } from "./host.js";
import { connect, LISTING, startServer } from "./servers.js";

const KILLED = fault("unavailable", "The gateway died.", { delivery: "unknown" });

function createWorld(seed, claimedLedger) {
  const clock = virtualClock(seed);
  const stores = [];
  const world = {
    clock,
    stores,
    claimedLedger,
    violations: [],
    effects: new Map(),
    deliveries: new Map(),
    chance: (probability) => clock.random() < probability,
    between: (least, most) => Math.floor(least + clock.random() * (most - least + 1)),
    oneOf: (...choices) => choices[Math.floor(clock.random() * choices.length)],
    newStore: () => stores[stores.push(openMemoryStore(clock)) - 1],
    onAttempt({ meta }) {
      if (clock.elapsed() >= meta.deadlineAt) world.violations.push("an attempt began after its call's deadline");
    },
    onDelivery({ arguments: { write } }, ledger) {
      if (write === undefined) return;
      const earlier = world.deliveries.get(write);
      if (earlier && (ledger === undefined || ledger !== earlier.ledger)) {
        world.violations.push("a write was delivered twice outside one ledger");
      }
      world.deliveries.set(write, { ledger });
    },
  };
  return Object.assign(world, {
    faultRate: world.oneOf(0, 0.1, 0.3, 0.6),
    storeFailureRate: world.oneOf(0, 0, 0, 0.05),
  });
}

/** One or two gateways on one store, before one to three replicas and perhaps a fallback. */
function createFleet(world) {
  const shared = world.newStore();
  const anyServer = () =>
    startServer(world, world.claimedLedger ? undefined : world.oneOf(undefined, shared, shared, world.newStore()));
  const servers = Array.from({ length: world.between(1, 3) }, anyServer);
  const spare = world.chance(0.3) ? anyServer() : undefined;
  const entry = {
    timeout: world.oneOf(300, 1000, 5000),
    deadline: world.oneOf(150, 800, 4000, 20_000),
    concurrency: world.oneOf(1, 2, 64),
    queue: world.oneOf(0, 2, 100),
    breaker: world.oneOf(1, 2, 5),
    attempts: world.oneOf(1, 3, 3, 5),
  };
  const strategy = world.oneOf(undefined, "first", "balanced");
  const settingsOf = ({ name }) =>
    name.startsWith("main") ? { strategy, fallback: spare && { to: name.replace("main", "spare") } } : {};
  const store = world.newStore();
  const startGateway = () => {
    const replicas = servers.map((server, index) => connect(world, server, `main#${index}`, policyOf("main", entry)));
    if (spare) replicas.push(connect(world, spare, "spare", policyOf("spare", entry)));
    const catalog = buildCatalog(
      replicas.map((replica) => ({ replica, listing: LISTING })),
      { settingsOf },
    );
    const endOf = (clock, host) => {
      const router = new Router(clock);
      router.watch(replicas);
      host.stations = replicas.map(router.stationOf);
      for (const replica of replicas) {
        const { handle } = replica;
        replica.handle = (call) =>
          host.isDead ? new Promise(() => {}) : handle(call).then((end) => (host.isDead ? new Promise(() => {}) : end));
      }
      return router.handle;
    };
    return startHost(world, store, { catalog: () => catalog, canSettle: canAskAgain, endOf });
  };
  const gateways = Array.from({ length: world.between(1, 2) }, startGateway);
  return { servers: spare ? [...servers, spare] : servers, gateways, startGateway, deadlineMs: entry.deadline };
}

function scheduleMishaps(world, { servers, gateways, startGateway }) {
  const mishaps = [
    () => world.oneOf(...servers).crash(world.chance(0.3)),
    () => Object.assign(world.oneOf(...servers), { frozenUntil: world.clock.elapsed() + world.between(100, 4000) }),
    () => {
      const index = world.between(0, gateways.length - 1);
      gateways[index].kill();
      gateways[index] = startGateway();
    },
  ];
  for (let left = world.between(0, 3); left > 0; left--)
    world.clock.after(world.between(0, 400), world.oneOf(...mishaps));
}

function callOnce(world, fleet, name, args, key) {
  const gateway = world.oneOf(...fleet.gateways);
  const cancellation = new Cancellation();
  const impatience = world.chance(0.1)
    ? world.clock.after(world.between(0, 300), () => cancellation.cancel())
    : undefined;
  const meta = { deadlineAt: world.clock.elapsed() + fleet.deadlineMs };
  const ask = () => sleep(world.clock, world.between(0, 100)).then(() => ({ result: { action: "accept" } }));
  return new Promise((resolve, reject) => {
    gateway.onKill.add(() => resolve(KILLED));
    gateway
      .handle(createCall({ method: "tools/call", name, arguments: args, key, meta, cancellation, ask }))
      .then(resolve, reject);
  }).finally(() => impatience?.cancel());
}

/** One intended write. A client with a key repeats it at will; a model repeats it blindly after any failure. */
async function write(world, fleet, id) {
  const args = { write: id, asks: world.chance(0.15) };
  const key = world.chance(0.5) ? `key ${id}` : undefined;
  const outcomes = [];
  const tryOnce = async (withKey) => {
    await sleep(world.clock, world.between(0, 300));
    return outcomes[outcomes.push(await callOnce(world, fleet, "main_put", args, withKey)) - 1];
  };
  if (key) {
    const twice = async () => (await tryOnce(key)) && tryOnce(key);
    await Promise.all(Array.from({ length: world.between(1, 3) }, twice));
  } else {
    // A gateway that dies takes with it the news of a write that it finished, so that one is not repeated.
    let last = await tryOnce(undefined);
    for (let left = 2; left > 0 && last.kind === "fault" && last !== KILLED && last.code !== "cancelled"; left--) {
      last = await tryOnce(world.oneOf(undefined, `try ${id} ${left}`));
    }
  }
  return { id, outcomes };
}

/** Runs one random schedule of calls and faults, and gives the promises that were broken. */
export async function runSchedule(seed, { claimedLedger } = {}) {
  const world = createWorld(seed, claimedLedger);
  const { clock, violations } = world;
  const fleet = createFleet(world);
  scheduleMishaps(world, fleet);
  const reads = Array.from({ length: world.between(0, 3) }, () =>
    sleep(clock, world.between(0, 500)).then(() => callOnce(world, fleet, "main_get", {})),
  );
  const writing = Array.from({ length: world.between(1, 3) }, (_, id) => write(world, fleet, id));
  const [writes] = await clock.until(Promise.all([Promise.all(writing), ...reads]), 200_000);

  // Nothing new is probed, the stores mend, and whatever is still under way gets the time to end.
  world.storeFailureRate = 0;
  await clock.advance(500);
  for (const { health } of fleet.gateways.flatMap(({ stations }) => stations)) health.stop();
  await clock.advance(20_000);

  for (const { id, outcomes } of writes) {
    const effects = world.effects.get(id) ?? 0;
    if (effects > 1) violations.push("a write had two effects");
    if (effects === 0 && outcomes.some(({ kind }) => kind === "result"))
      violations.push("a write had a result but no effect");
    if (effects > 0 && outcomes.every(({ delivery }) => delivery === "unsent"))
      violations.push("an unsent write had an effect");
  }
  if (fleet.gateways.some(({ stations }) => stations.some(({ load }) => load > 0))) violations.push("a permit leaked");
  await Promise.all(world.stores.map((store) => store.close()));
  if (clock.timers.size > 0) violations.push("a timer leaked");
  return { violations: [...new Set(violations)], outcomes: writes.flatMap(({ outcomes }) => outcomes) };
}
