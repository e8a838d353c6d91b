import { userInfo } from "node:os";
import { withInvisiblesShown } from "../catalog/contracts.js";
import { stringifyJson } from "../core/exact-json.js";
import { Controls } from "../mesh/controls.js";
import type { ReviewDesk, ReviewItem } from "../mesh/review-desk.js";
import { objectOption } from "./object-option.js";
import { print, printJson } from "./output.js";
import { type StateOptions, withState } from "./state.js";

export interface ReviewOptions extends StateOptions {
  readonly result?: string;
}

const HOW_TO_DECIDE = {
  approval: `To decide on a call that needs approval:
  capmesh review approve ID
  capmesh review reject ID`,
  unknown_outcome: `For an unknown outcome, check at the server whether it took effect, then:
  capmesh review settle ID     it did
  capmesh review release ID    it did not, and may run again`,
};

export function list(options: ReviewOptions): Promise<number> {
  return withDesk(options, async (desk) => {
    const items = await desk.list();
    if (options.json) printJson(items);
    else if (items.length === 0) print("Nothing waits for review.");
    else print([...items.map(describe), ...new Set(items.map(({ kind }) => HOW_TO_DECIDE[kind]))].join("\n\n"));
  });
}

export const approve = deciding("approve", "may run, once");
export const reject = deciding("reject", "is rejected");
export const settle = deciding("settle", "took effect, and is not run again");
export const release = deciding("release", "took no effect, and may run again");

function deciding(decision: Exclude<keyof ReviewDesk, "list">, finding: string) {
  return async (options: ReviewOptions, id: string): Promise<number> => {
    const result = options.result === undefined ? undefined : await objectOption("--result", options.result);
    return withDesk(options, async (desk) => {
      const item = await desk[decision](id, `command line (${userName()})`, result);
      if (options.json) printJson(item);
      else print(`Recorded: this call of ${asOneLine(item.capability)} ${finding}.`);
    });
  };
}

function withDesk(options: ReviewOptions, work: (desk: ReviewDesk) => Promise<void>): Promise<number> {
  return withState(options, async (runtime, settings) => {
    const controls = new Controls(runtime, settings, { canSettle: () => false });
    try {
      await work(controls.review);
      return 0;
    } finally {
      await controls.close();
    }
  });
}

/** A container may run under a user id that has no name. */
function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return `uid ${process.getuid?.()}`;
  }
}

function describe(item: ReviewItem): string {
  const { id } = item;
  const [capability, caller] = [item.capability, item.caller].map(asOneLine);
  const lines =
    item.kind === "approval"
      ? [`${id}  ${capability}: needs approval`, `asked ${item.requestedAt} by ${caller}; expires ${item.expiresAt}`]
      : [
          `${id}  ${capability}: outcome unknown`,
          `sent ${item.startedAt} by ${caller}${item.key === undefined ? "" : ` with the key ${shown(item.key)}`}`,
          item.cause,
        ];
  return [...lines, item.arguments !== undefined && shown(item.arguments)]
    .filter(Boolean)
    .join("\n")
    .replaceAll("\n", "\n    ");
}

/** Whole, and with nothing invisible in it, so that what a person approves is what runs. */
function shown(value: unknown): string {
  return stringifyJson(value, 2).split("\n").map(asOneLine).join("\n");
}

/** A caller chooses a resource's URI as it does arguments, and must not be able to draw on the terminal with it. */
function asOneLine(text: string): string {
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return withInvisiblesShown(text).replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, escaped);
}
