import { Cancellation } from "../../core/cancellation.js";
import { sleep, within } from "../../core/clock.js";
import { digest } from "../../core/digest.js";
import type { Fault } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { Endpoint, ServerSettings } from "../../core/settings.js";
import type { Table } from "../../core/store.js";
import type { OpenChannel } from "../channel.js";
import { discover, type Greeting, initialize, isWrongGreeting, type Opener } from "./handshake.js";
import { Peer } from "./peer.js";

/** How long the modern probe has alone, before `initialize` is sent as well. */
const PROBE_MS = 1000;
/** How long a child may stay silent after both, before a second one is started that gets no probe. */
const WEDGED_MS = 4000;
const REMEMBER_MS = 7 * 24 * 60 * 60_000;

export interface Channels {
  readonly standard: OpenChannel;
  readonly sse: OpenChannel | undefined;
}

type Way = "modern" | "legacy" | "sse";

/** Finds out how one replica wants to be greeted, and remembers that. */
export class Dialer {
  readonly #protocol: ServerSettings["protocol"];
  readonly #runtime: Runtime;
  /** Commands that the probe hangs or kills, kept across restarts because finding that out is slow. */
  readonly #fragile: Table<true>;
  readonly #commandKey: string | undefined;
  #way: Way | undefined;

  constructor({ protocol }: ServerSettings, endpoint: Endpoint, runtime: Runtime) {
    this.#protocol = protocol;
    this.#runtime = runtime;
    this.#fragile = runtime.store.table("fragile-commands");
    this.#commandKey = endpoint.kind === "command" ? digest(endpoint) : undefined;
  }

  /** Every channel that it opens is closed again, but for the one in the greeting. */
  async dial(channels: Channels, opener: Opener): Promise<Greeting | Fault> {
    const peers: Peer[] = [];
    const over = new Cancellation();
    opener.cancellation.on(() => over.cancel());
    const starter = (channel: OpenChannel) => () => {
      const peer = new Peer(channel);
      peers.push(peer);
      return peer;
    };
    const { standard, sse } = channels;
    const outcome = await this.#greet(starter(standard), sse && starter(sse), { ...opener, cancellation: over });
    over.cancel();
    const kept = outcome.kind === "greeting" ? outcome.peer : undefined;
    const closing = Promise.all(peers.filter((peer) => peer !== kept).map((peer) => peer.close()));
    if (outcome.kind === "fault") await closing;
    else this.#way = kept?.channel.transport === "sse" ? "sse" : outcome.era;
    return outcome;
  }

  async #greet(standard: () => Peer, sse: (() => Peer) | undefined, opener: Opener): Promise<Greeting | Fault> {
    if (this.#protocol === "sse" && sse) return initialize(sse(), opener);
    if (this.#protocol === "mcp-legacy") return initialize(standard(), opener);

    if (this.#commandKey && (await this.#fragile.get(this.#commandKey))) this.#way ??= "legacy";
    if (this.#way === "legacy" || this.#way === "sse") {
      const again = await initialize(this.#way === "sse" && sse ? sse() : standard(), opener);
      if (again.kind === "greeting" || !isWrongGreeting(again)) return again;
    }

    const outcome = await (sse ? this.#probe(standard(), opener) : this.#probeChild(standard, opener));
    const mayBeSse = outcome.kind === "fault" && outcome.step === "handshake" && this.#protocol === "auto";
    const overSse =
      mayBeSse && sse ? await within(this.#runtime.clock, WEDGED_MS, initialize(sse(), opener)) : undefined;
    return overSse?.kind === "greeting" ? overSse : outcome;
  }

  /** Modern if the server can, else legacy, on one channel. */
  async #probe(peer: Peer, opener: Opener): Promise<Greeting | Fault> {
    const { clock } = this.#runtime;
    const probe = discover(peer, opener);
    const prompt = await (this.#way === "modern" ? probe : within(clock, PROBE_MS, probe));
    if (prompt && (prompt.kind === "greeting" || !isWrongGreeting(prompt))) return prompt;
    const legacy = await initialize(peer, opener);
    if (prompt) return legacy;
    // The server was only slow to start. It may be modern after all, unless `initialize` has now pinned it to legacy.
    const late = await within(clock, legacy.kind === "fault" ? PROBE_MS : 0, probe);
    const confirmed = late?.kind === "greeting" ? await within(clock, PROBE_MS, discover(peer, opener)) : undefined;
    return confirmed?.kind === "greeting" ? confirmed : legacy;
  }

  /** A child that the probe has wedged looks like one that is warming up, so it is raced rather than killed. */
  async #probeChild(start: () => Peer, opener: Opener): Promise<Greeting | Fault> {
    const first = start();
    const probed = this.#probe(first, opener);
    const isSettled = new Cancellation();
    void probed.then(() => isSettled.cancel());
    await sleep(this.#runtime.clock, PROBE_MS + WEDGED_MS, isSettled);
    const mayBeFragile = this.#way !== "modern" && !opener.cancellation.cancelled;
    if (!mayBeFragile || (isSettled.cancelled && first.endedBy === undefined)) return probed;

    const unprobed = initialize(start(), opener);
    const outcome = await Promise.race([orElse(probed, unprobed), orElse(unprobed, probed)]);
    if (outcome.kind === "greeting" && outcome.peer !== first) await this.#rememberFragile();
    return outcome;
  }

  async #rememberFragile(): Promise<void> {
    const row = { value: true, expiresAt: this.#runtime.clock.now() + REMEMBER_MS } as const;
    // If this cannot be stored, the next start only takes as long as this one did.
    await this.#fragile.update(this.#commandKey as string, () => row).catch(() => {});
  }
}

async function orElse(first: Promise<Greeting | Fault>, second: Promise<Greeting | Fault>): Promise<Greeting | Fault> {
  const outcome = await first;
  return outcome.kind === "greeting" ? outcome : second;
}
