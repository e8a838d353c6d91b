import { createReadStream, existsSync, statfsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { AuditStore, Expired } from "../../core/audit-store.js";
import type { Clock } from "../../core/clock.js";
import { linesOf } from "../../core/read-lines.js";
import { candidateRanges, type Range } from "./segment-index.js";
import { SegmentSink } from "./segment-sink.js";
import { indexFileOf, listSegments, type Segment } from "./segments.js";

const CHUNK_BYTES = 256 * 1024;

/** The audit as files of JSON Lines in the state folder. */
export function fileAudit(state: string, clock: Clock): AuditStore {
  const folder = join(state, "audit.capmesh");
  return {
    sinkFor: (writer, rollMs) => new SegmentSink(folder, writer, rollMs, clock),

    async *lines() {
      for (const segment of listSegments(folder)) yield* read(segment, [0, segment.bytes]);
    },

    async *search(keys, notBefore) {
      for (const segment of listSegments(folder).sort((a, b) => b.changedAt - a.changedAt)) {
        // File times are a little coarser than the records'.
        if (segment.changedAt + 50 < notBefore()) return;
        for (const range of candidateRanges(indexFileOf(segment.file), segment.bytes, keys).reverse()) {
          const lines: string[][] = [];
          for await (const some of read(segment, range)) lines.push(some);
          const all = lines.flat();
          yield all;
          if (timeOf(all[0]) < notBefore()) break;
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

/** A last line with no end is one that a writer is in the middle of, or died in. */
async function* read({ file }: Segment, [start, end]: Range): AsyncIterable<string[]> {
  if (end > start) yield* linesOf(createReadStream(file, { start, end: end - 1, highWaterMark: CHUNK_BYTES }), false);
}

function timeOf(line = ""): number {
  return Date.parse(/"end_time":"([^"]+)"/.exec(line)?.[1] ?? "");
}

async function expiredIn(segments: readonly Segment[], before: number): Promise<Expired | undefined> {
  const kept = new Set<string>();
  // Only from the front of a writer's chain.
  const old = segments.filter(({ writer, changedAt }) => {
    if (changedAt >= before) kept.add(writer);
    return !kept.has(writer);
  });
  if (old.length === 0) return undefined;
  const lastOfWriter = [...new Map(old.map((segment) => [segment.writer, segment])).values()];
  const lastLines = await Promise.all(lastOfWriter.filter(({ writer }) => kept.has(writer)).map(lastLineOf));
  return {
    lastLines,
    kept: [...kept],
    gone: lastOfWriter.map(({ writer }) => writer).filter((writer) => !kept.has(writer)),
    async remove() {
      for (const { file } of old)
        await Promise.all([rm(file, { force: true }), rm(indexFileOf(file), { force: true })]);
    },
  };
}

async function lastLineOf(segment: Segment): Promise<string> {
  let last = "";
  for await (const lines of read(segment, [0, segment.bytes])) last = lines.at(-1) ?? last;
  return last;
}
