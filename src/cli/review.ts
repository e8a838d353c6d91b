import { existsSync } from "node:fs";
import { systemClock } from "../core/clock.js";
import { ConfigError, MeshError } from "../core/errors.js";
import { stringifyJson } from "../core/exact-json.js";
import type { Fault } from "../core/outcome.js";
import { excerpt } from "../core/wording.js";
import { LedgerReview, type UnknownOutcome } from "../layers/ledger/review.js";
import { loadSettings } from "../mesh/config/load.js";
import { openStore } from "../store/open-store.js";
import { objectOption } from "./object-option.js";
import { type CommonOptions, settingsFrom } from "./open.js";
import { print, printJson } from "./output.js";

interface ReviewOptions extends CommonOptions {
  readonly state?: string;
  readonly result?: string;
}

export function list(options: ReviewOptions): Promise<number> {
  return withReview(options, async (review) => {
    const items = await review.list();
    if (options.json) printJson(items);
    else if (items.length === 0) print("Nothing waits for review.");
    else print([...items.map(describe), HOW_TO_DECIDE].join("\n\n"));
  });
}

export async function settle(options: ReviewOptions, id: string): Promise<number> {
  const found = options.result === undefined ? undefined : await objectOption("--result", options.result);
  const isWhole = found === undefined || Array.isArray(found.content);
  const result = isWhole
    ? found
    : { content: [{ type: "text", text: stringifyJson(found) }], structuredContent: found };
  return withReview(options, async (review) =>
    report(await review.settle(id, result), "took effect, and is not run again", options),
  );
}

export function release(options: ReviewOptions, id: string): Promise<number> {
  return withReview(options, async (review) =>
    report(await review.release(id), "took no effect, and may run again", options),
  );
}

const HOW_TO_DECIDE = `Check at the server whether each took effect, then:
  capmesh review settle ID     it did
  capmesh review release ID    it did not, and may run again`;

/** Only the store is opened, so that this works while the servers are down. */
async function withReview(options: ReviewOptions, work: (review: LedgerReview) => Promise<void>): Promise<number> {
  if (options.state !== undefined && !existsSync(options.state))
    throw new ConfigError(`There is no folder ${options.state}.`);
  const needsNoConfig = options.config === undefined && (options.state ?? process.env.CAPMESH_STATE);
  const settings = await (needsNoConfig ? loadSettings({ servers: {} }) : settingsFrom(options));
  const state = options.state ?? settings.state;
  if (state === "memory") throw new ConfigError("With `state: memory`, nothing can be reviewed from another process.");
  const store = await openStore(state, systemClock);
  try {
    await work(new LedgerReview({ store, clock: systemClock }, settings.ledger));
    return 0;
  } finally {
    await store.close();
  }
}

function describe({ id, capability, caller, key, arguments: args, cause, startedAt }: UnknownOutcome): string {
  const lines = [
    `${id}  ${capability}: outcome unknown`,
    `sent ${startedAt} by ${caller}${key === undefined ? "" : ` with the key ${JSON.stringify(key)}`}`,
    args !== undefined && `arguments: ${excerpt(stringifyJson(args), 400)}`,
    cause,
  ];
  return lines.filter(Boolean).join("\n    ");
}

function report(decided: UnknownOutcome | Fault, finding: string, { json }: ReviewOptions): void {
  if (decided.kind === "fault") throw new MeshError(decided);
  if (json) printJson(decided);
  else print(`Recorded: this call of ${decided.capability} ${finding}.`);
}
