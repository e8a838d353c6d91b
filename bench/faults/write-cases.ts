// Cases 2 and 3: one write, whose effects the server counts.
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { Child } from "../processes.js";
import { type Case, type Contender, connect } from "./case.js";
import { endOf, openAdapter } from "./clients.js";
import type { Stage } from "./stage.js";

const id = "write";
const key = "order-1";
const HELD = { id, until: "go" };
/** Long enough for concurrent calls to arrive while the first still runs. */
const HOLD_MS = 500;
const ADAPTER_CALLER = fileURLToPath(new URL("adapter-caller.js", import.meta.url));

type End = Awaited<ReturnType<typeof endOf>>;

/** The goal is one effect, and that the calls end as `expected` says. */
function oneEffect(title: string, expected: string, run: (stage: Stage, contender: Contender) => Promise<End[]>): Case {
  return {
    title,
    goal: `1 effect, ${expected}`,
    async run(stage, contender) {
      const ends = describe(await run(stage, contender));
      const effects = stage.effectsOf(id);
      return {
        text: `${effects} effect${effects === 1 ? "" : "s"}, ${ends}`,
        isGoalMet: effects === 1 && ends === expected,
      };
    },
  };
}

function describe(ends: readonly End[]): string {
  const texts = new Set(ends.flatMap(({ text }) => text ?? [])).size;
  const kinds = [...new Set(ends.map(({ end }) => end))].map((kind) => {
    const count = ends.filter(({ end }) => end === kind).length;
    if (count === 1) return kind;
    return kind === "result" ? `${count} ${texts === 1 ? "equal" : "differing"} results` : `${kind} ×${count}`;
  });
  return kinds.join(", ");
}

/** The adapter, as the client of a new gateway if the contender has one, and else of the server itself. */
async function frontOf(stage: Stage, { hasGateway }: Contender, server: Child) {
  const front = hasGateway ? await stage.gateway(server) : server;
  return { front, client: await connect(stage, { open: openAdapter }, { urls: [front.url], key }) };
}

function lostKitReply(title: string, key: string | undefined): Case {
  return oneEffect(title, "result", async (stage, contender) => {
    const kits = [await stage.serve("kit", { name: "a" }), await stage.serve("kit", { name: "b" })];
    const links = await Promise.all(kits.map(({ url }) => stage.serve("lossy-link", { target: url })));
    const client = await connect(stage, contender, { urls: links.map(({ url }) => url), key });
    return [await endOf(client.call("write", { id, lose: 1 }))];
  });
}

function killedMidCall(title: string, kind: "plain" | "kit", expected: string): Case {
  return oneEffect(title, expected, async (stage, contender) => {
    const server = await stage.serve(kind);
    const gateway = contender.hasGateway ? await stage.gateway(server) : undefined;
    const caller = await stage.run(ADAPTER_CALLER, { urls: [(gateway ?? server).url], key, args: HELD });
    await stage.firstEffectOf(id);
    const victim = gateway ?? caller;
    victim.process.kill("SIGKILL");
    await victim.closed;
    stage.open(HELD.until);
    const { client } = await frontOf(stage, contender, server);
    return [await endOf(client.call("write", HELD))];
  });
}

function keyedAtKit(title: string, args: object): Case {
  return oneEffect(title, "result", async (stage, contender) => {
    const { client } = await frontOf(stage, contender, await stage.serve("kit"));
    return [await endOf(client.call("write", { id, ...args }))];
  });
}

export const WRITE_CASES: readonly Case[] = [
  oneEffect("2. A plain server drops the connection; called twice", "outcome_unknown ×2", async (stage, contender) => {
    const client = await connect(stage, contender, { urls: [(await stage.serve("plain")).url] });
    const write = () => endOf(client.call("write", { id, drop: true }));
    return [await write(), await write()];
  }),

  lostKitReply("2. Kit replicas share a ledger; the reply is lost", undefined),
  lostKitReply("2. The same, with a key", key),

  oneEffect("3. 100 calls with one key, over two gateways", "100 equal results", async (stage, contender) => {
    const server = await stage.serve("plain");
    const fronts = [await frontOf(stage, contender, server), await frontOf(stage, contender, server)];
    const calls = fronts.flatMap(({ client }) => Array.from({ length: 50 }, () => endOf(client.call("write", HELD))));
    await stage.firstEffectOf(id);
    await setTimeout(HOLD_MS);
    stage.open(HELD.until);
    return Promise.all(calls);
  }),

  killedMidCall("3. The gateway is killed mid-call; called again", "plain", "outcome_unknown"),
  killedMidCall("3. The same, in front of a kit server", "kit", "result"),
  keyedAtKit("3. A keyed write asks a question", { asks: true }),
  keyedAtKit("3. A kit first refuses a keyed write", { refusals: 1 }),
];
