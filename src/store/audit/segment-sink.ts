import {
  appendFileSync,
  closeSync,
  existsSync,
  fdatasync,
  ftruncateSync,
  mkdirSync,
  openSync,
  writeSync,
} from "node:fs";
import { promisify } from "node:util";
import type { AuditKeys, AuditSink } from "../../core/audit-store.js";
import type { Clock } from "../../core/clock.js";
import { encodeBlock, fingerprintOf, RECORDS_PER_BLOCK } from "./segment-index.js";
import { indexFileOf, segmentFile } from "./segments.js";

const SEGMENT_BYTES = 64 * 2 ** 20;
/** Records that went to a removed file would be lost. Retention takes only one that has long been idle. */
const LOOK_MS = 100;

const datasync = promisify(fdatasync);

interface OpenSegment {
  readonly file: string;
  readonly descriptor: number;
  readonly openedAt: number;
  bytes: number;
  /** Of the records that the index does not have yet. */
  fingerprints: number[];
  isIndexed: boolean;
}

/** Appends one writer's records to files of its own, so that it never waits for another process's lock. */
export class SegmentSink implements AuditSink {
  readonly #folder: string;
  readonly #writer: string;
  readonly #rollMs: number;
  readonly #clock: Clock;
  #segment: OpenSegment | undefined;
  #lookedAt = Number.NEGATIVE_INFINITY;
  /** Syncs and closes, one after another, so that no descriptor is closed under a sync. */
  #background: Promise<unknown> = Promise.resolve();

  constructor(folder: string, writer: string, rollMs: number, clock: Clock) {
    this.#folder = folder;
    this.#writer = writer;
    this.#rollMs = rollMs;
    this.#clock = clock;
  }

  isOrphaned(): boolean {
    const now = this.#clock.elapsed();
    if (!this.#segment || now - this.#lookedAt < LOOK_MS) return false;
    this.#lookedAt = now;
    return !existsSync(this.#segment.file);
  }

  append(lines: string, firstSeq: number, keys: readonly AuditKeys[]): void {
    const segment = this.#segment && !this.#isOver(this.#segment) ? this.#segment : this.#roll(firstSeq);
    const data = Buffer.from(lines);
    try {
      for (let written = 0; written < data.length; ) {
        written += writeSync(segment.descriptor, data, written, data.length - written, segment.bytes + written);
      }
    } catch (error) {
      // A disk that fills up can take half a record.
      ftruncateSync(segment.descriptor, segment.bytes);
      throw error;
    }
    segment.bytes += data.length;
    for (const { trace, session } of keys) segment.fingerprints.push(fingerprintOf(trace), fingerprintOf(session));
    if (segment.fingerprints.length >= 2 * RECORDS_PER_BLOCK) writeIndex(segment);
  }

  async sync(): Promise<void> {
    const descriptor = this.#segment?.descriptor;
    await this.#inTurn(async () => descriptor !== undefined && datasync(descriptor));
  }

  async close(): Promise<void> {
    const segment = this.#segment;
    this.#segment = undefined;
    await (segment ? this.#finish(segment) : this.#background);
  }

  #isOver({ bytes, openedAt }: OpenSegment): boolean {
    return bytes > 0 && (bytes >= SEGMENT_BYTES || this.#clock.now() - openedAt >= this.#rollMs);
  }

  #roll(firstSeq: number): OpenSegment {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    const file = segmentFile(this.#folder, this.#writer, firstSeq);
    const descriptor = openSync(file, "wx", 0o600);
    if (this.#segment) this.#finish(this.#segment).catch(() => {});
    this.#segment = { file, descriptor, openedAt: this.#clock.now(), bytes: 0, fingerprints: [], isIndexed: true };
    return this.#segment;
  }

  #finish(segment: OpenSegment): Promise<unknown> {
    const { descriptor, file, fingerprints } = segment;
    if (fingerprints.length > 0 && existsSync(file)) writeIndex(segment);
    return this.#inTurn(() => datasync(descriptor).finally(() => closeSync(descriptor)));
  }

  #inTurn(work: () => Promise<unknown>): Promise<unknown> {
    const done = this.#background.then(work);
    this.#background = done.catch(() => {});
    return done;
  }
}

function writeIndex(segment: OpenSegment): void {
  const { file, bytes, fingerprints, isIndexed } = segment;
  segment.fingerprints = [];
  try {
    if (isIndexed) appendFileSync(indexFileOf(file), encodeBlock(bytes, fingerprints), { mode: 0o600 });
  } catch {
    // Half a block may be there, which another would seem to complete. A search reads what the index has not reached.
    segment.isIndexed = false;
  }
}
