import { asArray, asObject, asString } from "../core/json.js";
import type { Link } from "./line.js";

/** What an audit's retention records say was removed. */
export class Removals {
  /** Records from before this time may be gone. */
  before: string | undefined;
  /** The last record that went, by writer. */
  readonly #cuts = new Map<unknown, { seq: number; hash: unknown }>();

  note(record: string): void {
    if (!record.includes('"kind":"retention"')) return;
    const { kind, before, cuts } = fieldsOf(record);
    if (kind !== "retention") return;
    if ((asString(before) ?? "") > (this.before ?? "")) this.before = asString(before);
    for (const { writer, seq, hash } of asArray(cuts).map(asObject)) {
      if (Number(seq) > (this.#cuts.get(writer)?.seq ?? 0)) this.#cuts.set(writer, { seq: Number(seq), hash });
    }
  }

  /** A chain may begin before its cut, since the record of a removal comes first and the process can die in between. */
  explainsStartAt({ writer, seq, prevHash }: Link): boolean {
    const cut = this.#cuts.get(writer);
    return (
      this.before !== undefined &&
      cut !== undefined &&
      (seq <= cut.seq || (seq === cut.seq + 1 && prevHash === cut.hash))
    );
  }
}

function fieldsOf(record: string) {
  try {
    return asObject(JSON.parse(record));
  } catch {
    return {};
  }
}
