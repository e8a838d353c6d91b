import { randomBytes } from "node:crypto";
import { type Call, isTaskMethod } from "../core/call.js";
import { digest } from "../core/digest.js";
import type { Handler, Layer } from "../core/handler.js";
import { type Fault, fault, messageOf, type Outcome } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { Table } from "../core/store.js";
import { excerpt } from "../core/wording.js";

/** So that one caller can bury neither the person who decides nor the store. */
const MAX_PENDING_PER_CALLER = 100;
const CLAIM_KEPT_MS = 30 * 24 * 60 * 60_000;

/** One caller's one call, with its exact arguments. This is a stored format. */
interface Approval {
  readonly id: string;
  readonly caller: string;
  readonly capability: string;
  readonly arguments: unknown;
  readonly state: "pending" | "approved" | "rejected";
  readonly requestedAt: number;
  readonly expiresAt: number;
}

export interface PendingApproval extends Pick<Approval, "id" | "caller" | "capability" | "arguments"> {
  readonly kind: "approval";
  readonly requestedAt: string;
  readonly expiresAt: string;
}

/** Holds calls back until a person has approved them. An approval is good for the same caller's same call, once. */
export class Approvals {
  readonly #runtime: Runtime;
  readonly #ttlMs: number;
  /** By a hash of the call that would use each. */
  readonly #approvals: Table<Approval>;
  /** The claims that were approved, which need no new approval in order to find out how they ended. */
  readonly #claims: Table<true>;

  constructor(runtime: Runtime, ttlMs: number) {
    this.#runtime = runtime;
    this.#ttlMs = ttlMs;
    this.#approvals = runtime.store.table("approvals");
    this.#claims = runtime.store.table("approved-claims");
  }

  layer(isNeeded: (call: Call) => boolean): Layer {
    return (inner) => (call) => (isNeeded(call) && !isTaskMethod(call.method) ? this.#guard(inner, call) : inner(call));
  }

  /** Oldest first. */
  async pending(): Promise<PendingApproval[]> {
    const all = (await this.#approvals.entries()).map(([, approval]) => approval);
    return all
      .filter(({ state }) => state === "pending")
      .sort((a, b) => a.requestedAt - b.requestedAt)
      .map(shown);
  }

  async decide(id: string, state: "approved" | "rejected"): Promise<PendingApproval | Fault> {
    const [key] = (await this.#approvals.entries()).find(([, approval]) => approval.id === id) ?? [];
    const expiresAt = this.#runtime.clock.now() + this.#ttlMs;
    let decided: Approval | undefined;
    const change = (current: Approval | undefined) => {
      // An approval that has not been used yet can still be taken back.
      decided =
        current?.id === id && (current.state === "pending" || (current.state === "approved" && state === "rejected"))
          ? current
          : undefined;
      return decided && { value: { ...decided, state, expiresAt }, expiresAt };
    };
    if (key !== undefined) await this.#approvals.update(key, change);
    return decided
      ? shown(decided)
      : fault(
          "not_found",
          `No call waits for approval as \`${excerpt(id)}\`. It may have been decided, or have expired.`,
        );
  }

  async #guard(inner: Handler, call: Call): Promise<Outcome> {
    const { claim } = call;
    const key = keyOf(call, call.params.requestState);
    let approval: Approval | undefined;
    try {
      if (!(claim?.isRepeat && (await this.#claims.get(claim.upstreamKey)))) {
        const taken = await this.#take(key, call);
        if ("kind" in taken) return taken;
        approval = taken;
        if (claim)
          await this.#claims.update(claim.upstreamKey, () => ({
            value: true,
            expiresAt: this.#runtime.clock.now() + CLAIM_KEPT_MS,
          }));
      }
    } catch (error) {
      return fault("unavailable", "The call was not sent, since its approval cannot be recorded.", {
        detail: messageOf(error),
      });
    }
    const outcome = await inner(call);
    // A call that never left has not used its approval. One that asks a question goes on under it.
    if (outcome.kind === "input")
      await this.#putBack(keyOf(call, outcome.state), approval ?? this.#new(call, "approved"));
    else if (approval && outcome.kind === "fault" && outcome.delivery === "unsent") await this.#putBack(key, approval);
    return outcome;
  }

  /** Uses up the call's approval, or asks for one. */
  async #take(key: string, call: Call): Promise<Approval | Fault> {
    const name = call.target?.name;
    if (!(await this.#approvals.get(key))) {
      const pending = (await this.pending()).filter(({ caller }) => caller === call.caller.id);
      if (pending.length >= MAX_PENDING_PER_CALLER)
        return fault("denied", `${pending.length} of this caller's calls wait for approval already.`);
    }
    const asked = this.#new(call, "pending");
    let found = asked;
    await this.#approvals.update(key, (current) => {
      found = current ?? asked;
      if (!current) return { value: asked, expiresAt: asked.expiresAt };
      return current.state === "approved" ? null : undefined;
    });
    const { id, state } = found;
    if (state === "approved") return found;
    if (state === "rejected")
      return fault("denied", `A person has rejected this call of \`${name}\`. Do not repeat it.`, { id });
    return fault(
      "approval_required",
      `\`${name}\` needs a person's approval, and has not run. Once ${id} is approved, repeat exactly this call.`,
      { id },
    );
  }

  #new({ caller, target, name, arguments: args }: Call, state: Approval["state"]): Approval {
    const now = this.#runtime.clock.now();
    const id = randomBytes(8).toString("hex");
    return {
      id,
      caller: caller.id,
      capability: target?.name ?? name,
      arguments: args,
      state,
      requestedAt: now,
      expiresAt: now + this.#ttlMs,
    };
  }

  /** If this fails the person is asked again, which is the safe way to fail. */
  async #putBack(key: string, approval: Approval): Promise<void> {
    // The same call may have come again meanwhile, and a person's decision on that is the later word.
    const change = (current: Approval | undefined) =>
      current && current.state !== "pending" ? undefined : { value: approval, expiresAt: approval.expiresAt };
    await this.#approvals.update(key, change).catch(() => {});
  }
}

function keyOf({ caller, method, target, arguments: args }: Call, requestState: unknown): string {
  return digest([caller.id, method, target?.name, args, requestState ?? null]);
}

function shown({ id, caller, capability, arguments: args, requestedAt, expiresAt }: Approval): PendingApproval {
  const [requested, expires] = [requestedAt, expiresAt].map((time) => new Date(time).toISOString()) as [string, string];
  return { id, kind: "approval", capability, caller, arguments: args, requestedAt: requested, expiresAt: expires };
}
