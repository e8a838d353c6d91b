// Beside each segment, a 4-byte fingerprint of each record's trace and session, in blocks. Searching a million of them
// takes milliseconds, and writing them costs a call far less than a row in an indexed table would.
import { readFileSync } from "node:fs";
import { type AuditKeys, FORMAT_VERSION } from "../../core/audit-store.js";

export const RECORDS_PER_BLOCK = 256;

/** FNV-1a. */
export function fingerprintOf(text = ""): number {
  let hash = 0x811c9dc5 | 0;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash;
}

/** A block is the format version, the offset in the segment at which its records end, the count of its fingerprints, and those. */
export function encodeBlock(endOffset: number, fingerprints: readonly number[]): Uint8Array {
  return new Uint8Array(Int32Array.from([FORMAT_VERSION, endOffset, fingerprints.length].concat(fingerprints)).buffer);
}

export type Range = readonly [start: number, end: number];

/** The parts of a segment that may hold records with these keys. What the index has not reached yet is one of them. */
export function candidateRanges(indexFile: string, segmentBytes: number, { trace, session }: AuditKeys): Range[] {
  const wanted = [trace, session].filter((key) => key !== undefined).map((key) => fingerprintOf(key));
  const index = readIndex(indexFile);
  const ranges: Range[] = [];
  let start = 0;
  for (let at = 0; at + 3 <= index.length && index[at] === FORMAT_VERSION; ) {
    const [end, count] = [index[at + 1] as number, index[at + 2] as number];
    const block = index.subarray(at + 3, at + 3 + count);
    if (count <= 0 || block.length < count || end <= start || end > segmentBytes) break;
    if (wanted.every((fingerprint) => block.includes(fingerprint))) ranges.push([start, end]);
    [start, at] = [end, at + 3 + count];
  }
  return start < segmentBytes ? [...ranges, [start, segmentBytes]] : ranges;
}

/** The index is only a shortcut. Without one, the whole segment is read. */
function readIndex(file: string): Int32Array {
  try {
    const { buffer, byteOffset, length } = readFileSync(file);
    return new Int32Array(buffer, byteOffset, length >> 2);
  } catch {
    return new Int32Array();
  }
}
