import { Cancellation } from "../../core/cancellation.js";
import { type Clock, within } from "../../core/clock.js";
import { digest } from "../../core/digest.js";
import { InFlight } from "../../core/in-flight.js";
import type { Fault } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { Endpoint, ServerSettings } from "../../core/settings.js";
import type { Table } from "../../core/store.js";
import type { Era } from "../../wire/mcp/protocol.js";
import type { OpenChannel } from "../channel.js";
import { type Greeting, initialize, isWrongGreeting, type Opener } from "./handshake.js";
import { Peer } from "./peer.js";
import { type Probing, probe, probeChild } from "./probe.js";

/** How long the modern probe has alone. Children often ignore it, but an HTTP server that is silent is only slow. */
const PATIENCE_MS = { command: 1000, url: 5000, knownModern: 15_000 };
/** How long a URL that has refused Streamable HTTP gets to show that it speaks HTTP+SSE. */
const SSE_MS = 4000;
const REMEMBER_MS = 7 * 24 * 60 * 60_000;

export interface Channels {
  readonly standard: OpenChannel;
  /** Absent for a command. */
  readonly sse: OpenChannel | undefined;
}

type Open = (channel: OpenChannel) => Peer;

/** Greets one replica in the way that worked the last time, or else finds out how it wants to be greeted. */
export class Dialer {
  readonly #protocol: ServerSettings["protocol"];
  readonly #clock: Clock;
  /** The eras of commands that were slow to find out. If the store fails, they are only found out again. */
  readonly #lessons: Table<Era>;
  readonly #key: string;
  readonly #discarded = new InFlight();
  #way: Era | "sse" | undefined;

  constructor({ protocol }: ServerSettings, endpoint: Endpoint, { clock, store }: Runtime) {
    this.#protocol = protocol;
    this.#clock = clock;
    this.#lessons = store.table("command-eras");
    this.#key = digest(endpoint);
  }

  /** Every channel that it opens is closed again, but for the one in the greeting. */
  async dial(channels: Channels, opener: Opener): Promise<Greeting | Fault> {
    const unused = new Set<Peer>();
    const open: Open = (channel) => {
      const peer = new Peer(channel);
      unused.add(peer);
      return peer;
    };
    const over = new Cancellation();
    opener.cancellation.on(() => over.cancel());
    try {
      const outcome = await this.#greet(open, channels, { ...opener, cancellation: over });
      if (outcome.kind === "greeting") unused.delete(outcome.peer);
      return outcome;
    } finally {
      over.cancel();
      for (const peer of unused) this.#discard(peer);
    }
  }

  /** Resolves when the channels that came to nothing are closed. */
  drained(): Promise<void> {
    return this.#discarded.drained();
  }

  async #greet(open: Open, { standard, sse }: Channels, opener: Opener): Promise<Greeting | Fault> {
    if (this.#protocol === "sse") return initialize(open(sse ?? standard), opener);
    if (this.#protocol === "mcp-legacy") return initialize(open(standard), opener);

    if (!sse) this.#way ??= await this.#lessons.get(this.#key).catch(() => undefined);
    if (this.#way === "legacy" || this.#way === "sse") {
      const again = await initialize(open(this.#way === "sse" && sse ? sse : standard), opener);
      if (!isWrongGreeting(again)) return again;
    }
    const patienceMs = PATIENCE_MS[this.#way === "modern" ? "knownModern" : sse ? "url" : "command"];
    const probing = { opener, clock: this.#clock, patienceMs };
    return sse ? this.#probeUrl(open, standard, sse, probing) : this.#probeCommand(() => open(standard), probing);
  }

  async #probeUrl(open: Open, standard: OpenChannel, sse: OpenChannel, probing: Probing): Promise<Greeting | Fault> {
    const { outcome, lesson } = await probe(open(standard), probing);
    if (outcome.kind === "greeting") this.#way = lesson ?? outcome.era;
    if (outcome.kind === "greeting" || outcome.step !== "handshake" || this.#protocol !== "auto") return outcome;
    const overSse = await within(this.#clock, SSE_MS, initialize(open(sse), probing.opener));
    if (overSse?.kind !== "greeting") return outcome;
    this.#way = "sse";
    return overSse;
  }

  async #probeCommand(start: () => Peer, probing: Probing): Promise<Greeting | Fault> {
    const { outcome, lesson } = await probeChild(start, probing);
    if (outcome.kind === "fault") return outcome;
    this.#way = lesson ?? outcome.era;
    if (lesson) {
      const row = { value: lesson, expiresAt: this.#clock.now() + REMEMBER_MS };
      await this.#lessons.update(this.#key, () => row).catch(() => {});
    }
    return outcome;
  }

  #discard(peer: Peer): void {
    this.#discarded.begin();
    void peer.close().finally(() => this.#discarded.end());
  }
}
