import { randomBytes } from "node:crypto";
import type { AuditKeys, AuditSink } from "../core/audit-store.js";
import { type Deferred, deferred } from "../core/deferred.js";
import type { JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { AuditSettings } from "../core/settings.js";
import { chain, type Head, NO_HASH } from "./line.js";
import { eventFields } from "./records.js";

const LONGEST_ROLL_MS = 60 * 60_000;
/** Records of things that have happened, which wait in memory while there is no room. */
const MAX_OWED = 10_000;
/** How long a measure of the audit's size is trusted while it is at its cap. */
const MEASURE_MS = 250;

export interface Entry extends AuditKeys {
  /** The inside of the record's JSON object. */
  readonly fields: string;
  /** It tells of something that cannot be taken back, so it is stored late rather than never, and past `maxSize`. */
  readonly isOwed: boolean;
}

/** This process's chain of records. Those of one turn of the event loop are stored in one write. */
export class AuditTrail {
  head: Head;
  /** The size of the whole audit, as last measured plus what this process has added. */
  bytes = 0;
  /** Calls that were refused because their record could not be stored. */
  refusals = 0;
  readonly #runtime: Runtime;
  readonly #settings: AuditSettings;
  #sink: AuditSink;
  #batch: Entry[] = [];
  #stored: Deferred<boolean> | undefined;
  #owed: Entry[] = [];
  #unreported = 0;
  #measuredAt = Number.NEGATIVE_INFINITY;

  constructor(runtime: Runtime, settings: AuditSettings) {
    this.#runtime = runtime;
    this.#settings = settings;
    [this.head, this.#sink] = this.#newChain();
  }

  /** Resolves with whether the record is stored. */
  append(entry: Entry): Promise<boolean> {
    this.#batch.push(entry);
    if (!this.#stored) {
      this.#stored = deferred();
      setImmediate(this.flush);
    }
    return this.#stored.promise;
  }

  /** Records something other than a call. */
  event(kind: string, details: JsonObject): Promise<boolean> {
    return this.append({ fields: eventFields(kind, details, this.#runtime.clock.now()), isOwed: true });
  }

  readonly flush = (): void => {
    const batch = this.#batch;
    const stored = this.#stored;
    this.#batch = [];
    this.#stored = undefined;
    if (batch.length === 0 && this.#owed.length === 0) return;
    const problem = this.#isAtCap() ? "it has reached `audit.maxSize`" : this.#tryToStore(this.#withBacklog(batch));
    if (problem === undefined) this.#resumed();
    else this.#refuse(batch, problem);
    stored?.resolve(problem === undefined);
  };

  measure() {
    const usage = this.#runtime.store.audit.usage();
    this.bytes = usage.bytes;
    this.#measuredAt = this.#runtime.clock.elapsed();
    const { maxBytes = Number.POSITIVE_INFINITY } = this.#settings;
    const roomBytes = Math.max(0, Math.min(maxBytes - usage.bytes, usage.disk?.freeBytes ?? maxBytes));
    return { ...usage, roomBytes: Number.isFinite(roomBytes) ? roomBytes : undefined };
  }

  sync(): Promise<void> {
    return this.#sink.sync();
  }

  close(): Promise<void> {
    this.flush();
    return this.#sink.close();
  }

  #newChain(): [Head, AuditSink] {
    const { clock, store } = this.#runtime;
    const writer = clock.now().toString(36) + randomBytes(4).toString("hex");
    const rollMs = Math.min(LONGEST_ROLL_MS, (this.#settings.retainMs ?? Number.POSITIVE_INFINITY) / 2);
    return [{ writer, seq: 0, hash: NO_HASH }, store.audit.sinkFor(writer, rollMs)];
  }

  #isAtCap(): boolean {
    const { maxBytes } = this.#settings;
    if (maxBytes === undefined) return false;
    const isUnsure = this.bytes >= maxBytes || this.#measuredAt === Number.NEGATIVE_INFINITY;
    if (isUnsure && this.#runtime.clock.elapsed() - this.#measuredAt >= MEASURE_MS) this.measure();
    return this.bytes >= maxBytes;
  }

  #withBacklog(batch: Entry[]): Entry[] {
    if (this.#owed.length === 0 && this.#unreported === 0) return batch;
    const fields = eventFields("gap", { refused_calls: this.#unreported }, this.#runtime.clock.now());
    return [...this.#owed, ...(this.#unreported > 0 ? [{ fields, isOwed: false }] : []), ...batch];
  }

  /** Gives the reason, if it fails. */
  #tryToStore(entries: readonly Entry[]): string | undefined {
    try {
      if (this.#sink.isOrphaned()) {
        this.#sink.close().catch(() => {});
        [this.head, this.#sink] = this.#newChain();
      }
      const { lines, head } = chain(this.head, entries);
      this.#sink.append(lines, this.head.seq + 1, entries);
      this.head = head;
      this.bytes += lines.length;
      this.#owed = [];
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  #resumed(): void {
    if (this.#unreported === 0) return;
    this.#runtime.logger.info({ refused: this.#unreported }, "The audit has room again, and calls are served.");
    this.#unreported = 0;
  }

  #refuse(batch: readonly Entry[], problem: string): void {
    const owed = batch.filter(({ isOwed }) => isOwed);
    const refused = batch.length - owed.length;
    if (refused > 0 && this.#unreported === 0) {
      this.#runtime.logger.error({}, `Calls are refused, since the audit cannot be stored: ${problem}.`);
    }
    this.#unreported += refused;
    this.refusals += refused;
    this.#owed = [...this.#owed, ...owed].slice(0, MAX_OWED);
    if (this.#owed.length > 0) this.#tryToStore(this.#owed);
  }
}
