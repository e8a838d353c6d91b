// Finds the era of a server that has not said which it speaks.
import { Cancellation } from "../../core/cancellation.js";
import { type Clock, sleep, within } from "../../core/clock.js";
import type { Fault } from "../../core/outcome.js";
import type { Era } from "../../wire/mcp/protocol.js";
import { discover, type Greeting, initialize, isWrongGreeting, type Opener } from "./handshake.js";
import type { Peer } from "./peer.js";

/** How long a server that is known to be awake gets for one answer. */
const ANSWER_MS = 1000;
/** How long the probe is still waited for once the server has refused `initialize`. */
const LAST_HOPE_MS = 30_000;
/** How long a child may stay silent after both greetings, before a second one is started that gets no probe. */
const WEDGED_MS = 4000;

export interface Probing {
  readonly opener: Opener;
  readonly clock: Clock;
  /** How long `server/discover` has alone, before `initialize` is sent as well. */
  readonly patienceMs: number;
}

export interface Finding {
  readonly outcome: Greeting | Fault;
  /** The era in which to greet this server from now on, where the probe did not get a prompt answer. */
  readonly lesson?: Era;
}

/** Modern if the server can, else legacy, on one channel. */
export async function probe(peer: Peer, { opener, clock, patienceMs }: Probing): Promise<Finding> {
  const modern = discover(peer, opener);
  const prompt = await within(clock, patienceMs, modern);
  if (prompt && !isWrongGreeting(prompt)) return { outcome: prompt };
  const legacy = await initialize(peer, opener);
  if (prompt) return { outcome: legacy };

  // Silence has two causes: the server ignores what it does not know, or it was slow to start and has answered by now.
  const late = await within(clock, isWrongGreeting(legacy) ? LAST_HOPE_MS : 0, modern);
  if (late === undefined) return { outcome: legacy, lesson: "legacy" };
  if (late.kind === "fault") return { outcome: legacy };
  if (legacy.kind === "fault") return { outcome: late, lesson: "modern" };
  // A server of both eras may have taken `initialize` as our choice, which then holds for as long as this channel does.
  const again = await within(clock, ANSWER_MS, discover(peer, opener));
  return { outcome: again?.kind === "greeting" ? again : legacy, lesson: "modern" };
}

/**
 * The same for a child, which the probe may kill or wedge. A wedged child looks like one that is warming up, so it is
 * raced against a second one rather than killed.
 */
export async function probeChild(start: () => Peer, probing: Probing): Promise<Finding> {
  const { opener, clock, patienceMs } = probing;
  const first = start();
  const over = new Cancellation();
  const probed = probe(first, probing).finally(() => over.cancel());
  await sleep(clock, patienceMs + WEDGED_MS, over);
  const hasAnswered = over.cancelled && first.endedBy === undefined;
  if (hasAnswered || opener.cancellation.cancelled) return probed;

  const unprobed = initialize(start(), opener).then((outcome): Finding => ({ outcome, lesson: "legacy" }));
  return Promise.race([greetingOr(probed, unprobed), greetingOr(unprobed, probed)]);
}

async function greetingOr(first: Promise<Finding>, second: Promise<Finding>): Promise<Finding> {
  const finding = await first;
  return finding.outcome.kind === "greeting" ? finding : second;
}
