import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

/** A file of one writer's records. Its name sorts it after that writer's earlier ones. */
export interface Segment {
  readonly writer: string;
  readonly file: string;
  readonly bytes: number;
  readonly changedAt: number;
}

export function segmentFile(folder: string, writer: string, firstSeq: number): string {
  return join(folder, `${writer}-${String(firstSeq).padStart(15, "0")}.jsonl`);
}

export function indexFileOf(segment: string): string {
  return segment.replace(/jsonl$/, "index");
}

export function listSegments(folder: string): Segment[] {
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];
  return names.flatMap((name) => {
    const writer = /^(\w+)-\d+\.jsonl$/.exec(name)?.[1];
    const file = join(folder, name);
    const stats = writer === undefined ? undefined : statSync(file, { throwIfNoEntry: false });
    return writer !== undefined && stats ? [{ writer, file, bytes: stats.size, changedAt: stats.mtimeMs }] : [];
  });
}
