import type { Auditor } from "../audit/auditor.js";
import { digest } from "../core/digest.js";
import { MeshError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import type { Fault } from "../core/outcome.js";
import type { Approvals, PendingApproval } from "../layers/approvals.js";
import type { LedgerReview, UnknownOutcome } from "../layers/ledger/review.js";

export type ReviewItem = PendingApproval | UnknownOutcome;

/**
 * What waits for a person. Each decision is recorded in the audit, with `by` as the one who made it, and throws a
 * MeshError `not_found` if nothing waits under that id.
 */
export class ReviewDesk {
  readonly #approvals: Approvals;
  readonly #ledger: LedgerReview;
  readonly #auditor: Auditor | undefined;

  /** @internal */
  constructor(approvals: Approvals, ledger: LedgerReview, auditor: Auditor | undefined) {
    this.#approvals = approvals;
    this.#ledger = ledger;
    this.#auditor = auditor;
  }

  async list(): Promise<ReviewItem[]> {
    return [...(await this.#approvals.pending()), ...(await this.#ledger.list())];
  }

  /** The same caller's same call may now run, once. */
  approve(id: string, by: string): Promise<ReviewItem> {
    return this.#record("approval", "approved", by, () => this.#approvals.decide(id, "approved"));
  }

  reject(id: string, by: string): Promise<ReviewItem> {
    return this.#record("approval", "rejected", by, () => this.#approvals.decide(id, "rejected"));
  }

  /** The write took effect. `result` is what a repeat of it gets: the tool's output, or a whole MCP result. */
  settle(id: string, by: string, result?: JsonObject): Promise<ReviewItem> {
    return this.#record("settlement", "settled", by, () => this.#ledger.settle(id, result));
  }

  /** The write took no effect, and may run again. */
  release(id: string, by: string): Promise<ReviewItem> {
    return this.#record("settlement", "released", by, () => this.#ledger.release(id));
  }

  async #record(
    kind: string,
    status: string,
    by: string,
    decide: () => Promise<ReviewItem | Fault>,
  ): Promise<ReviewItem> {
    if (typeof by !== "string") throw new TypeError("Say who decides, after the id");
    const item = await decide();
    if (item.kind === "fault") throw new MeshError(item);
    const input_hash = item.arguments === undefined ? undefined : digest(item.arguments);
    await this.#auditor?.event(kind, {
      review_id: item.id,
      by,
      caller: item.caller,
      tool_name: item.capability,
      input_hash,
      status,
    });
    return item;
  }
}
