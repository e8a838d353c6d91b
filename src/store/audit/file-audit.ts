import { createReadStream, existsSync, statfsSync, statSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { type AuditStore, type Expired, endTimeOf, refuseNewerFormat } from "../../core/audit-store.js";
import type { Clock } from "../../core/clock.js";
import { ConfigError } from "../../core/errors.js";
import { linesOf } from "../../core/read-lines.js";
import { candidateRanges, type Range } from "./segment-index.js";
import { SegmentSink } from "./segment-sink.js";
import { indexFileOf, listSegments, type Segment } from "./segments.js";

/** File systems and archives round a file's time by up to this. */
const FILE_TIME_STEP_MS = 2000;

/** The audit as files of JSON Lines in the state folder. */
export function fileAudit(state: string, clock: Clock): AuditStore {
  const folder = join(state, "audit.capmesh");
  return {
    sinkFor: (writer, rollMs) => new SegmentSink(folder, writer, rollMs, clock),

    async *lines() {
      for (const segment of listSegments(folder)) {
        yield* read(segment, [0, segment.bytes]);
        if (!existsSync(segment.file)) throw new ConfigError(`${segment.file} was removed meanwhile. Try again.`);
      }
    },

    async *search(keys, notBefore) {
      for (const segment of listSegments(folder).sort((a, b) => b.changedAt - a.changedAt)) {
        if (segment.changedAt + FILE_TIME_STEP_MS < notBefore()) return;
        for (const range of candidateRanges(indexFileOf(segment.file), segment.bytes, keys).reverse()) {
          const lines: string[][] = [];
          for await (const some of read(segment, range)) lines.push(some);
          const all = lines.flat();
          yield all;
          // By both ends, since a record that was stored late bears an earlier time than its neighbours.
          if (Math.max(timeOf(all[0]), timeOf(all.at(-1))) < notBefore()) break;
        }
      }
    },

    expired: (before) => expiredIn(listSegments(folder), before),

    usage() {
      const bytes = listSegments(folder).reduce((sum, segment) => sum + segment.bytes, 0);
      if (!existsSync(state)) return { bytes };
      const { bavail, blocks, bsize } = statfsSync(state);
      return { bytes, disk: { freeBytes: bavail * bsize, totalBytes: blocks * bsize } };
    },
  };
}

/** A last line with no end is one that a writer is in the middle of, or died in. Retention may take the file any time. */
async function* read({ file }: Segment, [start, end]: Range): AsyncIterable<string[]> {
  if (end <= start) return;
  try {
    for await (const lines of linesOf(createReadStream(file, { start, end: end - 1 }), false)) {
      refuseNewerFormat(lines[0] ?? "", file);
      yield lines;
    }
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    if (code !== "ENOENT")
      throw cause instanceof ConfigError ? cause : new ConfigError(`Cannot read ${file}: ${code}.`, { cause });
  }
}

function timeOf(line: string | undefined): number {
  return Date.parse(endTimeOf(line));
}

/** Only from the front of a writer's chain, and never by a file's time alone, which a copy may have changed. */
async function expiredIn(segments: readonly Segment[], before: number): Promise<Expired | undefined> {
  const kept = new Set<string>();
  const lastLines = new Map<string, string>();
  const old: Segment[] = [];
  for (const segment of segments) {
    const { writer, changedAt } = segment;
    const last = kept.has(writer) || changedAt >= before ? undefined : await lastLineOf(segment);
    if (last === undefined || timeOf(last) >= before) kept.add(writer);
    else {
      old.push(segment);
      if (last !== "") lastLines.set(writer, last);
    }
  }
  if (old.length === 0) return undefined;
  return {
    lastLines: [...lastLines.values()],
    kept: [...kept],
    async remove() {
      for (const { file, bytes } of old) {
        // Its writer has woken since.
        if (statSync(file, { throwIfNoEntry: false })?.size !== bytes) continue;
        await Promise.all([rm(file, { force: true }), rm(indexFileOf(file), { force: true })]);
      }
    },
  };
}

async function lastLineOf(segment: Segment): Promise<string> {
  let last = "";
  for await (const lines of read(segment, [0, segment.bytes])) last = lines.at(-1) ?? last;
  return last;
}
