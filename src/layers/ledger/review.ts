// What a person does about writes whose outcome is unknown.
import { stringifyJson } from "../../core/exact-json.js";
import type { JsonObject } from "../../core/json.js";
import type { LedgerEntry } from "../../core/ledger-store.js";
import { type Fault, fault, resultOf } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import type { LedgerSettings } from "../../core/settings.js";
import { excerpt } from "../../core/wording.js";
import { asOf, done } from "./entries.js";

export interface UnknownOutcome {
  readonly id: string;
  readonly kind: "unknown_outcome";
  readonly capability: string;
  readonly caller: string;
  readonly key: string | undefined;
  /** Absent if the process died: a claim holds only their hash. */
  readonly arguments: unknown;
  readonly cause: string | undefined;
  readonly startedAt: string;
}

const CONFIRMED = { content: [{ type: "text", text: "A person has confirmed that this write took effect." }] };

export class LedgerReview {
  readonly #runtime: Pick<Runtime, "store" | "clock">;
  readonly #settings: LedgerSettings;

  constructor(runtime: Pick<Runtime, "store" | "clock">, settings: LedgerSettings) {
    this.#runtime = runtime;
    this.#settings = settings;
  }

  /** Oldest first. */
  async list(): Promise<UnknownOutcome[]> {
    const { store, clock } = this.#runtime;
    const unfinished = await store.ledger.unfinished();
    // Read again beside the leases: a write that has ended since must not be taken for an orphan.
    const entries = await store.ledger.transact((rows) =>
      unfinished
        .flatMap(({ id }) => rows.get(id) ?? [])
        .map((entry) => asOf(entry, rows, clock.now(), this.#settings.holdMs)),
    );
    return entries
      .filter(({ state }) => state === "unknown")
      .sort((a, b) => a.startedAt - b.startedAt)
      .map(shown);
  }

  /** Records that the write took effect. Its duplicates get what was found: the tool's output, or a whole result. */
  settle(id: string, found: JsonObject = CONFIRMED): Promise<UnknownOutcome | Fault> {
    const result = Array.isArray(found.content)
      ? found
      : { content: [{ type: "text", text: stringifyJson(found) }], structuredContent: found };
    return this.#decide(id, (entry, now) => ({
      ...done(entry, resultOf(result), now, this.#settings),
      heldUntil: entry.heldUntil,
    }));
  }

  /** Records that the write took no effect, so that it may run again. */
  release(id: string): Promise<UnknownOutcome | Fault> {
    return this.#decide(id, (entry, now) => {
      const { outcome: _, dropAt, ...bare } = done(entry, resultOf({}), now, this.#settings);
      return { ...bare, state: "free", releases: entry.releases + 1, dropAt: entry.isPermanent ? undefined : dropAt };
    });
  }

  #decide(id: string, change: (entry: LedgerEntry, now: number) => LedgerEntry): Promise<UnknownOutcome | Fault> {
    const { store, clock } = this.#runtime;
    return store.ledger.transact((rows) => {
      const now = clock.now();
      const stored = rows.get(id);
      const entry = stored && asOf(stored, rows, now, this.#settings.holdMs);
      if (!entry) return fault("not_found", `Nothing waits for review as \`${excerpt(id)}\`.`);
      if (entry.state !== "unknown")
        return fault("not_found", `The outcome of \`${id}\` is not unknown: the write is ${entry.state}.`);
      // A new turn: the process that had it can no longer record an end.
      rows.put(change({ ...entry, turn: entry.turn + 1 }, now));
      return shown(entry);
    });
  }
}

function shown(entry: LedgerEntry): UnknownOutcome {
  const { id, capability, caller, cause } = entry;
  const key = entry.isKeyChosen ? entry.key : undefined;
  const startedAt = new Date(entry.startedAt).toISOString();
  return { id, kind: "unknown_outcome", capability, caller, key, arguments: entry.arguments, cause, startedAt };
}
