import { createReadStream, readFileSync } from "node:fs";
import { type Checkpoint, isGenuine, storedCheckpoints } from "../audit/checkpoints.js";
import { type Problem, type Verdict, verifyAudit } from "../audit/verify.js";
import { ConfigError } from "../core/errors.js";
import { linesOf } from "../core/read-lines.js";
import type { Store } from "../core/store.js";
import { plural, print, printJson } from "./output.js";
import { type StateOptions, withState } from "./state.js";

interface VerifyOptions extends StateOptions {
  readonly checkpoint?: string;
  readonly publicKey?: string;
}

export async function run(options: VerifyOptions, file: string | undefined): Promise<number> {
  const { checkpoint, publicKey } = options;
  if (publicKey !== undefined && checkpoint === undefined)
    throw new ConfigError("--public-key is for the signatures of --checkpoint.");
  const given = checkpoint === undefined ? [] : readCheckpoints(checkpoint);
  const forged = given.findIndex(
    (each) => !isGenuine(each) || (publicKey !== undefined && each.public_key !== publicKey),
  );
  const verdict =
    forged >= 0
      ? refusal(`Checkpoint ${forged + 1} of ${checkpoint} was edited, or signed with another key.`)
      : await (file === undefined
          ? withState(options, ({ store }) => verifyStore(store, given))
          : verifyFile(file, given));

  const { records, heads, unsigned, problem } = verdict;
  const signers = [...new Set(given.map((each) => each.public_key))];
  const note = noteOn(verdict, given.length, file === undefined);
  if (options.json)
    printJson({
      ok: !problem,
      records,
      writers: heads.length,
      checkpoints: given.length,
      signers,
      unsigned,
      problem,
      note,
    });
  else if (problem) print(wordsFor(problem));
  else {
    const signed =
      signers.length > 0 && publicKey === undefined
        ? `\nThey are signed by ${signers.join(", ")}. To insist on a key, pass --public-key.`
        : "";
    print(`The audit verifies: ${plural(records, "record")} of ${plural(heads.length, "writer")}.\n${note}${signed}`);
  }
  return problem ? 1 : 0;
}

export async function verifyStore(store: Store, given: readonly Checkpoint[]): Promise<Verdict> {
  // Before the records, since a running writer adds to both.
  const stored = (await storedCheckpoints(store).entries()).map(([, checkpoint]) => checkpoint);
  if (!stored.every(isGenuine)) return refusal("A checkpoint in the store was edited.");
  return verifyAudit(store.audit.lines(), [...stored, ...given]);
}

export function wordsFor({ line, audit_id, message }: Problem): string {
  const where = [audit_id && `record ${audit_id}`, line && `line ${line}`].filter(Boolean).join(", ");
  return `The audit does not verify${where && `, at ${where}`}. ${message}`;
}

function noteOn({ unsigned }: Verdict, checkpoints: number, isStore: boolean): string {
  if (checkpoints === 0) {
    const own = isStore ? " but the store's own, which could be changed along with it" : "";
    return `There was no checkpoint${own}, so a cut tail would not be seen. Pass one with --checkpoint.`;
  }
  const rest = unsigned === 0 ? "to the last record" : `but for the newest ${plural(unsigned, "record")}`;
  return `It agrees with ${plural(checkpoints, "checkpoint")}, which cover it ${rest}.`;
}

function refusal(message: string): Verdict {
  return { records: 0, heads: [], unsigned: 0, problem: { message } };
}

function verifyFile(file: string, given: readonly Checkpoint[]): Promise<Verdict> {
  const stream = file === "-" ? process.stdin : createReadStream(file, { highWaterMark: 256 * 1024 });
  return verifyAudit(linesOf(stream, true), given).catch((cause) => {
    throw cause.syscall ? new ConfigError(`Cannot read ${file}: ${cause.code}.`, { cause }) : cause;
  });
}

function readCheckpoints(file: string): Checkpoint[] {
  try {
    const lines = new TextDecoder()
      .decode(readFileSync(file))
      .split("\n")
      .filter((line) => line.trim() !== "");
    if (lines.length > 0) return lines.map((line) => ({ ...JSON.parse(line) }));
  } catch (cause) {
    throw new ConfigError(`Cannot read ${file}: ${(cause as NodeJS.ErrnoException).code ?? "a line is not JSON"}.`, {
      cause,
    });
  }
  throw new ConfigError(`${file} holds no checkpoint.`);
}
