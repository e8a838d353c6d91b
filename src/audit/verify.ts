import { parseJson, stringifyJson } from "../core/exact-json.js";
import { asObject } from "../core/json.js";
import type { Checkpoint } from "./checkpoints.js";
import { FORMAT_VERSION, type Head, type Link, linkOf, matchesItsHash, NO_HASH } from "./line.js";

export interface Problem {
  /** Counted over all the lines, as in an export. Absent where the fault is that something is not there. */
  readonly line?: number;
  readonly audit_id?: string;
  readonly message: string;
}

export interface Verdict {
  readonly records: number;
  /** The last record of each chain. */
  readonly heads: readonly Head[];
  /** Records after the last checkpoint of their chain. Those could be cut off, or written anew, without a trace. */
  readonly unsigned: number;
  /** The first thing that is wrong. */
  readonly problem: Problem | undefined;
}

/** Checks every chain, and against the checkpoints, whose signatures have been checked. Memory grows only with writers. */
export async function verifyAudit(
  lines: AsyncIterable<readonly string[]>,
  checkpoints: readonly Checkpoint[],
): Promise<Verdict> {
  const verifier = new Verifier(checkpoints);
  for await (const some of lines) {
    for (const line of some) {
      const problem = verifier.read(line);
      if (problem) return verifier.verdict(problem);
    }
  }
  return verifier.verdict(verifier.findMissing());
}

interface Chain {
  readonly first: Link & { readonly line: number };
  last: Link;
}

class Verifier {
  readonly #chains = new Map<string, Chain>();
  /** The hash that a checkpoint states, by the record's id. */
  readonly #signed = new Map<string, Map<number, string>>();
  readonly #newest = new Map<string, Checkpoint>();
  /** What retention records say was removed: the last record of each cut, and everything before a time. */
  readonly #cuts = new Set<string>();
  #removedBefore = "";
  #line = 0;
  #records = 0;

  constructor(checkpoints: readonly Checkpoint[]) {
    for (const checkpoint of checkpoints) {
      const { writer, seq, hash } = checkpoint;
      this.#signed.set(writer, (this.#signed.get(writer) ?? new Map()).set(seq, hash));
      if (seq > (this.#newest.get(writer)?.seq ?? 0)) this.#newest.set(writer, checkpoint);
    }
  }

  read(text: string): Problem | undefined {
    const line = ++this.#line;
    const record = linkOf(text) ? text : asWritten(text);
    if (record === "") return undefined;
    const link = linkOf(record);
    if (!link) return { line, message: "It is not an audit record." };
    const { writer, seq } = link;
    const wrong = (message: string) => ({ line, audit_id: `${writer}-${seq}`, message });
    if (link.version > FORMAT_VERSION) return wrong(`It has format ${link.version}: upgrade capmesh.`);
    if (!matchesItsHash(record, link) && !matchesItsHash(asWritten(record), link))
      return wrong("It was edited: it does not match its hash.");

    const chain = this.#chains.get(writer);
    if (chain && seq !== chain.last.seq + 1) {
      return wrong(`It follows record ${chain.last.seq} of its writer: records were removed, repeated or reordered.`);
    }
    if (link.prevHash !== (chain?.last.hash ?? (seq === 1 ? NO_HASH : link.prevHash))) {
      return wrong("The record before it was replaced: this one holds another hash of it.");
    }
    if ((this.#signed.get(writer)?.get(seq) ?? link.hash) !== link.hash) {
      return wrong("It differs from its checkpoint: the chain was written anew, from here or from before.");
    }
    if (chain) chain.last = link;
    else this.#chains.set(writer, { first: { ...link, line }, last: link });
    if (record.includes('"kind":"retention"')) this.#noteRetention(record);
    this.#records++;
    return undefined;
  }

  findMissing(): Problem | undefined {
    for (const { first } of this.#chains.values()) {
      const { writer, seq, prevHash, line } = first;
      if (seq === 1 || this.#cuts.has(`${writer} ${seq - 1} ${prevHash}`)) continue;
      return {
        line,
        audit_id: `${writer}-${seq}`,
        message: "The records before it were removed, and not by retention.",
      };
    }
    for (const { writer, seq, time } of this.#newest.values()) {
      const last = this.#chains.get(writer)?.last.seq ?? 0;
      if (last >= seq || (last === 0 && time <= this.#removedBefore)) continue;
      const message = `The tail was cut: a checkpoint shows ${seq} records of this writer, and ${last === 0 ? "none" : `only ${last}`} are left.`;
      return { audit_id: `${writer}-${last + 1}`, message };
    }
    return undefined;
  }

  verdict(problem: Problem | undefined): Verdict {
    const chains = [...this.#chains.values()];
    const unsignedIn = ({ first, last }: Chain) =>
      last.seq - Math.min(last.seq, Math.max(first.seq - 1, this.#newest.get(last.writer)?.seq ?? 0));
    return {
      records: this.#records,
      heads: chains.map(({ last: { writer, seq, hash } }) => ({ writer, seq, hash })),
      unsigned: chains.reduce((sum, chain) => sum + unsignedIn(chain), 0),
      problem,
    };
  }

  #noteRetention(line: string): void {
    const { kind, before, cuts } = asObject(parseJson(line));
    if (kind !== "retention") return;
    if (String(before) > this.#removedBefore) this.#removedBefore = String(before);
    for (const { writer, seq, hash } of cuts as Head[]) this.#cuts.add(`${writer} ${seq} ${hash}`);
  }
}

/** A line as capmesh wrote it, after a tool has changed only its white space, escapes or line end. */
function asWritten(text: string): string {
  const trimmed = text.trim();
  try {
    return stringifyJson(parseJson(trimmed));
  } catch {
    return trimmed;
  }
}
