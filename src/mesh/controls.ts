import { Auditor } from "../audit/auditor.js";
import { Gatekeeper } from "../auth/gatekeeper.js";
import { operatorToken, type TokenCheck, variableOf } from "../auth/operator-token.js";
import { Policy } from "../auth/policy.js";
import type { Role } from "../auth/role.js";
import { restrictCatalog } from "../catalog/restrict.js";
import type { Caller } from "../core/caller.js";
import type { Catalog } from "../core/catalog.js";
import type { Runtime } from "../core/runtime.js";
import type { AccessSettings } from "../core/settings.js";
import { Approvals } from "../layers/approvals.js";
import type { DecisionContext } from "../layers/ledger/decide.js";
import { Ledger } from "../layers/ledger/ledger.js";
import { LedgerReview } from "../layers/ledger/review.js";
import { CallMetrics, type Metric, metricsText, processMetrics, single } from "../telemetry/metrics.js";
import type { Spans } from "../telemetry/spans.js";
import type { Settings } from "./config/load.js";
import { ReviewDesk } from "./review-desk.js";

export interface ControlsOptions {
  readonly spans?: Spans | undefined;
  readonly canSettle: DecisionContext["canSettle"];
}

/** All that permits, guards and records calls. A mesh and a kit server each have one, and it is the same. */
export class Controls {
  policy!: Policy;
  gate!: Gatekeeper;
  readonly ledger: Ledger;
  readonly approvals: Approvals;
  readonly auditor: Auditor | undefined;
  readonly review: ReviewDesk;
  readonly callMetrics = new CallMetrics();
  readonly spans: Spans | undefined;
  readonly #runtime: Runtime;
  readonly #state: string;
  readonly #restricted = new WeakMap<Catalog, WeakMap<Role, Catalog>>();

  constructor(runtime: Runtime, settings: Settings, { spans, canSettle }: ControlsOptions) {
    this.#runtime = runtime;
    this.#state = settings.state;
    this.spans = spans;
    this.ledger = new Ledger(runtime, settings.ledger, canSettle);
    this.approvals = new Approvals(runtime, settings.approvalTtlMs);
    this.auditor = settings.audit && new Auditor(runtime, settings.audit);
    this.review = new ReviewDesk(this.approvals, new LedgerReview(runtime, settings.ledger), this.auditor);
    this.setAccess(settings.access);
  }

  setAccess(access: AccessSettings): void {
    this.policy = new Policy(access);
    this.gate = new Gatekeeper(access, this.#runtime, (origin, reason) => this.auditor?.stranger(origin, reason));
  }

  /** The catalog as this caller may see it. */
  visible(catalog: Catalog, caller: Caller): Catalog {
    const role = this.policy.roleOf(caller);
    if (!role) return catalog;
    const known = this.#restricted.get(catalog)?.get(role);
    if (known) return known;
    const restricted = restrictCatalog(catalog, role);
    this.#restricted.set(catalog, (this.#restricted.get(catalog) ?? new WeakMap()).set(role, restricted));
    return restricted;
  }

  tokenCheck(purpose: "admin" | "metrics"): Promise<TokenCheck> {
    const isCallersKey = (secret: string) => this.gate.isCallersKey(secret);
    return operatorToken(purpose, { store: this.#runtime.store, state: this.#state, isCallersKey });
  }

  /** The metrics are open to all only while everything else is. */
  async metricsCheck(): Promise<TokenCheck> {
    const hasToken = await this.tokenCheck("metrics");
    return (authorization) => (this.gate.isOpen && variableOf("metrics") === undefined) || hasToken(authorization);
  }

  async metrics(own: readonly Metric[]): Promise<string> {
    const trail = this.auditor?.trail;
    const usage = trail?.measure();
    const waiting = await this.review.list().catch(() => undefined);
    const count = (kind: string) => waiting?.filter((item) => item.kind === kind).length;
    return metricsText([
      ...this.callMetrics.metrics(),
      ...own,
      single("capmesh_unknown_outcomes", "gauge", "Writes whose outcome nobody knows.", count("unknown_outcome")),
      single("capmesh_pending_approvals", "gauge", "Calls that wait for a person's approval.", count("approval")),
      single("capmesh_audit_size_bytes", "gauge", "The size of the audit.", usage?.bytes),
      single(
        "capmesh_audit_room_bytes",
        "gauge",
        "What the audit can still grow by, before calls are refused.",
        usage?.roomBytes,
      ),
      single(
        "capmesh_audit_refusals_total",
        "counter",
        "Calls refused since their record could not be stored.",
        trail?.refusals,
      ),
      ...processMetrics(),
    ]);
  }

  async close(): Promise<void> {
    await this.ledger.close();
    await Promise.all([this.auditor?.close(), this.spans?.close()]);
  }
}
