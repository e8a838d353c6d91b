import { endTimeOf, refuseNewerFormat } from "../core/audit-store.js";
import type { Checkpoint } from "./checkpoints.js";
import { damageOf } from "./damage.js";
import { type DatedHead, type Link, linkOf, matchesItsHash, NO_HASH } from "./line.js";
import { Removals } from "./removals.js";

export interface Problem {
  /** Counted over all the lines, as in an export. Absent where the fault is that something is not there. */
  readonly line?: number;
  readonly audit_id?: string;
  readonly message: string;
}

export interface Verdict {
  readonly records: number;
  /** The last record of each chain. */
  readonly heads: readonly DatedHead[];
  /** Records after the last given checkpoint of their chain. Those could be cut off, or written anew, without a trace. */
  readonly unsigned: number;
  /** The time up to which the audit says that retention removed records. */
  readonly removedBefore: string | undefined;
  /** The first thing that is wrong. */
  readonly problem: Problem | undefined;
}

/**
 * Checks every chain, and against the checkpoints, whose signatures have been checked. Memory grows only with writers.
 * The store's `own` checkpoints can show damage, but prove nothing, since they can be changed along with it.
 * @throws ConfigError for a newer format.
 */
export async function verifyAudit(
  lines: AsyncIterable<readonly string[]>,
  given: readonly Checkpoint[],
  own: readonly Checkpoint[] = [],
): Promise<Verdict> {
  const verifier = new Verifier(given, own);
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
  lastText: string;
}

class Verifier {
  readonly #chains = new Map<string, Chain>();
  readonly #checkpoints: readonly Checkpoint[];
  /** The hashes that checkpoints state, by writer and place. A forger's checkpoint must not displace a true one. */
  readonly #signed = new Map<string, Map<number, string[]>>();
  readonly #coveredTo = new Map<string, number>();
  readonly #removals = new Removals();
  #previous: Link | undefined;
  #line = 0;
  #records = 0;

  constructor(given: readonly Checkpoint[], own: readonly Checkpoint[]) {
    this.#checkpoints = [...own, ...given].sort((a, b) => b.seq - a.seq);
    for (const { writer, seq, hash } of this.#checkpoints) {
      const hashes = this.#signed.get(writer) ?? new Map<number, string[]>();
      this.#signed.set(writer, hashes.set(seq, [...(hashes.get(seq) ?? []), hash]));
    }
    for (const { writer, seq } of given) this.#coveredTo.set(writer, Math.max(seq, this.#coveredTo.get(writer) ?? 0));
  }

  read(untrimmed: string): Problem | undefined {
    const line = ++this.#line;
    // This takes off a byte order mark and a carriage return too.
    const text = untrimmed.trim();
    if (text === "") return undefined;
    const link = linkOf(text);
    if (!link) {
      refuseNewerFormat(text, `Line ${line}`);
      const after = this.#previous ? ` The last good record is ${this.#previous.writer}-${this.#previous.seq}.` : "";
      return { line, message: damageOf(text) + after };
    }
    const { writer, seq } = link;
    const chain = this.#chains.get(writer);
    const message = matchesItsHash(text, link) ? this.#breakAt(link, chain?.last) : damageOf(text);
    if (message) return { line, audit_id: `${writer}-${seq}`, message };

    if (chain) [chain.last, chain.lastText] = [link, text];
    else this.#chains.set(writer, { first: { ...link, line }, last: link, lastText: text });
    this.#removals.note(text);
    this.#previous = link;
    this.#records++;
    return undefined;
  }

  findMissing(): Problem | undefined {
    for (const { first } of this.#chains.values()) {
      const { writer, seq, line } = first;
      if (seq === 1 || this.#removals.explainsStartAt(first)) continue;
      return {
        line,
        audit_id: `${writer}-${seq}`,
        message: "The records before it were removed, and not by retention.",
      };
    }
    for (const { writer, seq, end_time } of this.#checkpoints) {
      const chain = this.#chains.get(writer);
      const isExpired = end_time < (this.#removals.before ?? "");
      if (chain && seq < chain.first.seq && !isExpired) {
        const message = `It was removed, and a checkpoint shows that it was too new for retention: ${end_time}.`;
        return { audit_id: `${writer}-${seq}`, message };
      }
      const last = chain?.last.seq ?? 0;
      if (last >= seq || (!chain && isExpired)) continue;
      const message = `The tail was cut: a checkpoint shows ${seq} records of this writer, and ${chain ? `its chain ends at ${last}` : "none is left"}.`;
      return { audit_id: `${writer}-${last + 1}`, message };
    }
    return undefined;
  }

  verdict(problem: Problem | undefined): Verdict {
    const chains = [...this.#chains.values()];
    const unsignedIn = ({ first, last }: Chain) =>
      Math.max(0, last.seq - Math.max(first.seq - 1, this.#coveredTo.get(last.writer) ?? 0));
    return {
      records: this.#records,
      heads: chains.map(({ last: { writer, seq, hash }, lastText }) => ({
        writer,
        seq,
        hash,
        end_time: endTimeOf(lastText),
      })),
      unsigned: chains.reduce((sum, chain) => sum + unsignedIn(chain), 0),
      removedBefore: this.#removals.before,
      problem,
    };
  }

  #breakAt({ writer, seq, prevHash, hash }: Link, last: Link | undefined): string | undefined {
    if (last && seq !== last.seq + 1) {
      return `It follows record ${last.seq} of its writer: records were removed, repeated or reordered.`;
    }
    if (prevHash !== (last?.hash ?? (seq === 1 ? NO_HASH : prevHash))) {
      return "The record before it was replaced: this one holds another hash of it.";
    }
    const isUnlikeSigned = this.#signed
      .get(writer)
      ?.get(seq)
      ?.some((signed) => signed !== hash);
    return isUnlikeSigned
      ? "It differs from its checkpoint: the chain was written anew, from here or from before."
      : undefined;
  }
}
