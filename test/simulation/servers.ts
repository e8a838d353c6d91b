import { buildCatalog } from "../../src/catalog/build-catalog.js";
import { NO_LISTS, prepareListing } from "../../src/catalog/listing.js";
import { createCall } from "../../src/core/call.js";
import { Cancellation } from "../../src/core/cancellation.js";
import { cancelled, fault, resultOf } from "../../src/core/outcome.js";
import { policyOf } from "../../src/mesh/config/server-settings.js";
import { decodeReply } from "../../src/wire/mcp/decode-reply.js";
import { encodeModernReply, stampOf } from "../../src/wire/mcp/encode-reply.js";
import { startHost } from "./host.js";

const stamp = stampOf({ name: "simulated" });
const inputSchema = { type: "object" };
const tools = [
  { name: "get", inputSchema, annotations: { readOnlyHint: true } },
  { name: "put", inputSchema },
];
const KIT_POLICY = policyOf("kit", { namespace: "" });
export const LISTING = prepareListing({ lists: { ...NO_LISTS, tools } }, KIT_POLICY);

/** The tool: a write has its effect at some moment while it runs, and may ask a question first. */
async function runTool(world, call, clock, ledger) {
  const { write, asks } = call.arguments;
  const pause = () =>
    new Promise((resolve) => clock.after(world.chance(0.1) ? world.between(200, 3000) : world.between(0, 30), resolve));
  if (asks && !call.params.inputResponses) {
    return {
      kind: "input",
      questions: { sure: { method: "elicitation/create" } },
      state: `asked ${write}`,
      attempts: [],
    };
  }
  world.onDelivery(call, ledger);
  await pause();
  if (call.cancellation.cancelled && world.chance(0.5)) return cancelled("unknown");
  if (write !== undefined) world.effects.set(write, (world.effects.get(write) ?? 0) + 1);
  await pause();
  return resultOf({ content: [{ type: "text", text: `done ${write}` }] });
}

/** A server with no ledger, or a kit server on a store that other replicas may share. */
export function startServer(world, firstStore) {
  const reconciles = world.chance(0.5);
  const local = { id: "kit", server: KIT_POLICY };
  const catalog = firstStore && buildCatalog([{ replica: local, listing: LISTING }], { settingsOf: () => ({}) });
  const endAt = (ledger) => (clock) => async (call) => {
    // What `reconcile` would find. It is right, since the earlier try's process is dead or done with it.
    const happened = call.claim?.isRepeat && world.effects.has(call.arguments.write);
    return happened
      ? resultOf({ content: [{ type: "text", text: `done ${call.arguments.write}` }] })
      : runTool(world, call, clock, ledger);
  };
  const start = (store) => {
    const endOf = endAt(store?.ledger.id);
    const host = startHost(world, store ?? world.newStore(), {
      catalog: () => catalog,
      canSettle: () => reconciles,
      endOf,
    });
    return Object.assign(host, { store, handle: store ? host.handle : endOf(host.clock) });
  };
  const server = {
    host: start(firstStore),
    frozenUntil: 0,
    crash(losesDisk) {
      const { store } = server.host;
      server.host.kill();
      world.clock.after(world.between(10, 2500), () => {
        if (server.host.isDead) server.host = start(store && losesDisk ? world.newStore() : store);
      });
    },
  };
  return server;
}

/** A mesh's connection to a server, over a network that loses requests and replies. */
export function connect(world, server, id, policy) {
  const replica = { id, server: policy, ledger: world.claimedLedger ?? server.host.store?.ledger.id };
  replica.handle = (call) =>
    new Promise((resolve) => {
      const { host } = server;
      const remote = new Cancellation();
      let isSent = false;
      const settle = (outcome) => {
        call.cancellation.off(onCancel);
        host.onKill.delete(onReset);
        remote.byDisconnect = true;
        remote.cancel();
        resolve(outcome);
      };
      const onCancel = () => settle(cancelled(isSent ? "unknown" : "unsent"));
      const onReset = () => settle(fault("unavailable", "reset", { delivery: "unknown" }));
      if (call.target) world.onAttempt(call);
      call.cancellation.on(onCancel);
      if (call.cancellation.cancelled) return;
      if (host.isDead || world.chance(world.faultRate / 2))
        return settle(fault("unavailable", "refused", { step: "tcp" }));
      isSent = true;
      host.onKill.add(onReset);

      const delayMs = Math.max(world.between(0, 10), server.frozenUntil - world.clock.elapsed());
      host.clock.after(delayMs, async () => {
        if (call.method === "ping") return settle(resultOf({}));
        if (world.chance(world.faultRate / 3)) return onReset();
        if (world.chance(world.faultRate / 3)) {
          return settle(fault("rate_limited", "429", { status: 429, retryAfterMs: world.between(0, 1500) }));
        }
        if (world.chance(world.faultRate)) host.clock.after(world.between(0, 60), onReset);
        const { method, name, params, key, ledger } = call;
        const arriving = createCall({
          method,
          name,
          arguments: call.arguments,
          params,
          key,
          ledger,
          cancellation: remote,
        });
        const outcome = await host.handle(arriving);
        if (world.chance(world.faultRate / 3))
          return settle(fault("unavailable", "502", { status: 502, delivery: "unknown" }));
        if (!world.chance(world.faultRate / 4)) settle(decodeReply(encodeModernReply(outcome, arriving, stamp)));
      });
    });
  return replica;
}
