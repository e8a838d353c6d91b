import { createReadStream, readFileSync } from "node:fs";
import { type Checkpoint, checkpointOf, isGenuine, signingKey, storedCheckpoints } from "../audit/checkpoints.js";
import { type Problem, type Verdict, verifyAudit } from "../audit/verify.js";
import { refuseNewerFormat } from "../core/audit-store.js";
import { ConfigError } from "../core/errors.js";
import { linesOf } from "../core/read-lines.js";
import type { Store } from "../core/store.js";
import { complain, plural, print, printJson } from "./output.js";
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

  const { records, heads, unsigned, removedBefore, problem } = verdict;
  const signers = [...new Set(given.map((each) => each.public_key))];
  const note = problem ? undefined : noteOn(verdict, given.length, file === undefined);
  if (options.json)
    printJson({
      ok: !problem,
      records,
      writers: heads.length,
      checkpoints: given.length,
      signers,
      unsigned,
      removedBefore,
      problem,
      note,
    });
  else if (problem) print(wordsFor(problem));
  else {
    const signed =
      signers.length > 0 && publicKey === undefined
        ? `\nThey are signed by ${signers.join(", ")}. To insist on a key, pass --public-key.`
        : "";
    const removed = removedBefore ? `\nIt says that retention removed records from before ${removedBefore}.` : "";
    print(
      `The audit verifies: ${plural(records, "record")} of ${plural(heads.length, "writer")}.\n${note}${signed}${removed}`,
    );
  }
  return problem ? 1 : 0;
}

/** Signs the end of each chain as it is now, but never of one that does not verify. */
export function sign(options: StateOptions): Promise<number> {
  return withState(options, async ({ store, clock }, settings) => {
    const verdict = await verifyStore(store, []);
    if (verdict.problem) {
      complain(wordsFor(verdict.problem));
      return 1;
    }
    const key = await signingKey(store, settings.audit?.key);
    for (const head of verdict.heads) print(JSON.stringify(checkpointOf(head, clock.now(), key)));
    return 0;
  });
}

async function verifyStore(store: Store, given: readonly Checkpoint[]): Promise<Verdict> {
  // Before the records, since a running writer adds to both.
  const stored = (await storedCheckpoints(store).entries()).map(([, checkpoint]) => checkpoint);
  for (const each of stored) refuseNewerFormat(JSON.stringify(each), "A checkpoint in the store");
  if (!stored.every(isGenuine)) return refusal("A checkpoint in the store was edited.");
  return verifyAudit(store.audit.lines(), given, stored);
}

function wordsFor({ line, audit_id, message }: Problem): string {
  const where = [audit_id && `record ${audit_id}`, line && `line ${line}`].filter(Boolean).join(", ");
  return `The audit does not verify${where && `, at ${where}`}. ${message}`;
}

function noteOn({ unsigned }: Verdict, checkpoints: number, isStore: boolean): string {
  if (checkpoints === 0) {
    const own = isStore ? " but the store's own, which could be changed along with it" : "";
    return `There was no checkpoint${own}, so a cut tail would not be seen. Pass one with --checkpoint.`;
  }
  const rest = unsigned === 0 ? "Every record is covered" : `Not covered by one: ${plural(unsigned, "record")}`;
  return `It agrees with ${plural(checkpoints, "checkpoint")}. ${rest}.`;
}

function refusal(message: string): Verdict {
  return { records: 0, heads: [], unsigned: 0, removedBefore: undefined, problem: { message } };
}

function verifyFile(file: string, given: readonly Checkpoint[]): Promise<Verdict> {
  const stream = file === "-" ? process.stdin : createReadStream(file);
  return verifyAudit(linesOf(stream, true), given).catch((cause) => {
    throw cause.syscall ? new ConfigError(`Cannot read ${file}: ${cause.code}.`, { cause }) : cause;
  });
}

function readCheckpoints(file: string): Checkpoint[] {
  let checkpoints: Checkpoint[];
  try {
    const lines = readFileSync(file, "utf8")
      .split("\n")
      .map((line) => line.trim());
    checkpoints = lines.filter(Boolean).map((line) => ({ ...JSON.parse(line) }));
  } catch (cause) {
    const reason = (cause as NodeJS.ErrnoException).code ?? "it is not JSON Lines in UTF-8";
    throw new ConfigError(`Cannot read ${file}: ${reason}.`, { cause });
  }
  if (checkpoints.length === 0) throw new ConfigError(`${file} holds no checkpoint.`);
  for (const each of checkpoints) refuseNewerFormat(JSON.stringify(each), file);
  return checkpoints;
}
