/** What a record can be looked up by without reading every record. */
export interface AuditKeys {
  readonly trace?: string | undefined;
  readonly session?: string | undefined;
}

/** Where one writer's records go. */
export interface AuditSink {
  /** Whether all that was written here has been removed by retention, so that the writer has to begin a new chain. */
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
  /** The last line that goes, of each writer that keeps some. */
  readonly lastLines: readonly string[];
  /** The writers that keep some, and those that keep none. */
  readonly kept: readonly string[];
  readonly gone: readonly string[];
  remove(): Promise<void>;
}

/** The audit's records, as lines of JSON. It only ever appends, and removes the oldest. */
export interface AuditStore {
  /** `rollMs` is the longest span of time that is removed as one. */
  sinkFor(writer: string, rollMs: number): AuditSink;
  /** Every line, each writer's in order. */
  lines(): AsyncIterable<readonly string[]>;
  /** Lines among which are all that have these keys, roughly newest first. It may leave out those before `notBefore`. */
  search(keys: AuditKeys, notBefore: () => number): AsyncIterable<readonly string[]>;
  /** What can be removed of the records before this time, if anything. */
  expired(before: number): Promise<Expired | undefined>;
  usage(): { readonly bytes: number; readonly disk?: { readonly freeBytes: number; readonly totalBytes: number } };
}
