import { randomBytes } from "node:crypto";
import { type AuditKeys, type AuditSink, endTimeOf } from "../core/audit-store.js";
import { type Deferred, deferred } from "../core/deferred.js";
import type { JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { AuditSettings } from "../core/settings.js";
import { chain, type DatedHead, type Head, NO_HASH } from "./line.js";
import { eventFields } from "./records.js";

const LONGEST_ROLL_MS = 60 * 60_000;
/** Records of things that have happened, which wait in memory while there is no room. */
const MAX_OWED = 10_000;
/** How long a measure of the audit's size is trusted, since other processes add to it too. Longer, if measuring is slow. */
const MEASURE_MS = 250;
const MEASURE_TIME_SHARE = 0.01;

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
  #isRefusing = false;
  #lastFields = "";
  #measureAt = Number.NEGATIVE_INFINITY;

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

  /** A call was turned away with no record. The next `gap` record counts it. */
  countRefusal(): void {
    this.refusals++;
    this.#unreported++;
  }

  datedHead(): DatedHead {
    return { ...this.head, end_time: endTimeOf(this.#lastFields) };
  }

  readonly flush = (): void => {
    const batch = this.#batch;
    const stored = this.#stored;
    this.#batch = [];
    this.#stored = undefined;
    if (batch.length === 0 && this.#owed.length === 0) return;
    const problem = this.#tryToStore(this.#withBacklog(batch), this.#settings.maxBytes);
    if (problem === undefined) this.#resumed();
    else this.#refuse(batch, problem);
    stored?.resolve(problem === undefined);
  };

  measure() {
    const { clock, store } = this.#runtime;
    const start = clock.elapsed();
    const usage = store.audit.usage();
    this.bytes = usage.bytes;
    this.#measureAt = start + Math.max(MEASURE_MS, (clock.elapsed() - start) / MEASURE_TIME_SHARE);
    const { maxBytes = Number.POSITIVE_INFINITY } = this.#settings;
    const roomBytes = Math.max(0, Math.min(maxBytes - usage.bytes, usage.disk?.freeBytes ?? maxBytes));
    return { ...usage, roomBytes: Number.isFinite(roomBytes) ? roomBytes : undefined };
  }

  sync(): Promise<void> {
    return this.#sink.sync();
  }

  /** Stores what would be lost with this process. A restart with a larger `maxSize` is how many a gap ends. */
  flushBacklog(): void {
    this.flush();
    const backlog = this.#withBacklog([]);
    if (backlog.length > 0 && this.#tryToStore(backlog) === undefined) this.#unreported = 0;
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

  #hasReached(maxBytes: number): boolean {
    if (this.#runtime.clock.elapsed() >= this.#measureAt) this.measure();
    return this.bytes >= maxBytes;
  }

  #withBacklog(batch: Entry[]): Entry[] {
    if (this.#owed.length === 0 && this.#unreported === 0) return batch;
    const fields = eventFields("gap", { refused_calls: this.#unreported }, this.#runtime.clock.now());
    return [...this.#owed, ...(this.#unreported > 0 ? [{ fields, isOwed: false }] : []), ...batch];
  }

  /** Gives the reason, if it fails. */
  #tryToStore(entries: readonly Entry[], maxBytes?: number): string | undefined {
    try {
      if (maxBytes !== undefined && this.#hasReached(maxBytes)) return "it has reached `audit.maxSize`";
      if (this.#sink.isOrphaned()) {
        this.#sink.close().catch(() => {});
        [this.head, this.#sink] = this.#newChain();
      }
      const { lines, head } = chain(this.head, entries);
      this.#sink.append(lines, this.head.seq + 1, entries);
      this.head = head;
      this.#lastFields = entries.at(-1)?.fields ?? "";
      this.bytes += lines.length;
      this.#owed = [];
      return undefined;
    } catch (error) {
      return messageOf(error);
    }
  }

  #resumed(): void {
    if (!this.#isRefusing) return;
    this.#isRefusing = false;
    this.#runtime.logger.info({ refused: this.#unreported }, "The audit has room again, and calls are served.");
    this.#unreported = 0;
  }

  #refuse(batch: readonly Entry[], problem: string): void {
    const owed = batch.filter(({ isOwed }) => isOwed);
    if (owed.length < batch.length && !this.#isRefusing) {
      this.#isRefusing = true;
      this.#runtime.logger.error({}, `Calls are refused, since the audit cannot be stored: ${problem}.`);
    }
    this.#owed = [...this.#owed, ...owed].slice(0, MAX_OWED);
    if (this.#owed.length > 0) this.#tryToStore(this.#owed);
  }
}
