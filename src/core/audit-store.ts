import { ConfigError } from "./errors.js";

/** Of records, their index and checkpoints. In every version, a record and a checkpoint begin with it as `v`. */
export const FORMAT_VERSION = 1;

/** @throws ConfigError for what a later release wrote, which this one could only misread. */
export function refuseNewerFormat(line: string, where: string): void {
  const version = Number(/^\{"v":(\d+)[,}]/.exec(line)?.[1]);
  if (version > FORMAT_VERSION) {
    throw new ConfigError(
      `${where} has audit format ${version}, and this release reads up to ${FORMAT_VERSION}: upgrade capmesh.`,
    );
  }
}

/** A record's `end_time` without parsing it, or else "". It stands before any arguments, so the first is its own. */
export function endTimeOf(line = ""): string {
  return /"end_time":"([^"]+)"/.exec(line)?.[1] ?? "";
}

/** What a record can be looked up by without reading every record. */
export interface AuditKeys {
  readonly trace?: string | undefined;
  readonly session?: string | undefined;
}

/** Where one writer's records go. */
export interface AuditSink {
  /** Whether the last that was written here has been removed, so that the writer has to begin a new chain. */
  isOrphaned(): boolean;
  /**
   * Stores the lines whole or not at all. Once it returns, they outlive the process.
   * @throws if there is no room.
   */
  append(lines: string, firstSeq: number, keys: readonly AuditKeys[]): void;
  /** Once this resolves, what was appended outlives the machine. */
  sync(): Promise<void>;
  close(): Promise<void>;
}

export interface Expired {
  /** The last line that goes, of each writer that loses some. */
  readonly lastLines: readonly string[];
  /** The writers that keep some. */
  readonly kept: readonly string[];
  remove(): Promise<void>;
}

/** The audit's records, as lines of JSON. It only ever appends, and removes the oldest. */
export interface AuditStore {
  /** `rollMs` is the longest span of time that is removed as one. */
  sinkFor(writer: string, rollMs: number): AuditSink;
  /**
   * Every line, each writer's in order.
   * @throws ConfigError for a newer format, as `search` and `expired` do.
   */
  lines(): AsyncIterable<readonly string[]>;
  /** Lines among which are all that have these keys, roughly newest first. It may leave out those before `notBefore`. */
  search(keys: AuditKeys, notBefore: () => number): AsyncIterable<readonly string[]>;
  /** What can be removed of the records before this time, if anything. */
  expired(before: number): Promise<Expired | undefined>;
  usage(): { readonly bytes: number; readonly disk?: { readonly freeBytes: number; readonly totalBytes: number } };
}
