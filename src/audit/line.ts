// A record is one line of JSON that begins with its place in its writer's chain and ends with its hashes:
//   {"v":1,"writer":"…","seq":7,"audit_id":"…",…,"prev_hash":"…","hash":"…"}
// `hash` is the SHA-256 of the line up to the comma before it. This is a stored format.
import { hash } from "node:crypto";
import { FORMAT_VERSION } from "../core/audit-store.js";

/** The `prev_hash` of a chain's first record. */
export const NO_HASH = "0".repeat(64);

const START = new RegExp(`^\\{"v":${FORMAT_VERSION},"writer":"(\\w+)","seq":(\\d+),`);
const END = /^,"prev_hash":"([0-9a-f]{64})","hash":"([0-9a-f]{64})"\}$/;
const END_LENGTH = ',"prev_hash":"","hash":""}'.length + 128;
const HASH_LENGTH = ',"hash":""}'.length + 64;

/** The last record of a chain so far. */
export interface Head {
  readonly writer: string;
  readonly seq: number;
  readonly hash: string;
}

/** A head, and when its record was made. */
export interface DatedHead extends Head {
  readonly end_time: string;
}

export interface Link extends Head {
  readonly prevHash: string;
}

/** `fields` is the inside of a JSON object. Gives the lines, and the head after them. */
export function chain(head: Head, records: readonly { readonly fields: string }[]): { lines: string; head: Head } {
  const { writer } = head;
  let { seq, hash: last } = head;
  let lines = "";
  for (const { fields } of records) {
    seq++;
    const hashed = `{"v":${FORMAT_VERSION},"writer":"${writer}","seq":${seq},"audit_id":"${writer}-${seq}",${fields},"prev_hash":"${last}"`;
    last = hash("sha256", hashed);
    lines += `${hashed},"hash":"${last}"}\n`;
  }
  return { lines, head: { writer, seq, hash: last } };
}

/** What the line says of its place. Nothing, if it is not laid out as a record. */
export function linkOf(line: string): Link | undefined {
  const [, writer, seq] = START.exec(line) ?? [];
  const [, prevHash, own] = END.exec(line.slice(-END_LENGTH)) ?? [];
  return writer && prevHash && own ? { writer, seq: Number(seq), prevHash, hash: own } : undefined;
}

export function matchesItsHash(line: string, link: Link): boolean {
  return hash("sha256", line.slice(0, -HASH_LENGTH)) === link.hash;
}
