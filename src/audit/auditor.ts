import type { Call, Origin } from "../core/call.js";
import type { Layer } from "../core/handler.js";
import type { JsonObject } from "../core/json.js";
import { fault, type Outcome } from "../core/outcome.js";
import type { CallReport } from "../core/report.js";
import type { Runtime } from "../core/runtime.js";
import type { AuditSettings } from "../core/settings.js";
import type { TraceContext } from "../core/trace.js";
import { payloadFields } from "./payloads.js";
import { callFields, dispatchFields, eventFields, shortened } from "./records.js";
import { AuditTrail, type Entry } from "./trail.js";
import { AuditUpkeep } from "./upkeep.js";

/** Anyone can send bad credentials, so they must not be able to fill the audit. */
const STRANGERS_PER_SECOND = 2;

const UNRECORDED = fault(
  "unavailable",
  "The call was refused, since its audit record cannot be stored. Try again later.",
);

/** Decides what is recorded, and what becomes of a call whose record cannot be stored. */
export class Auditor {
  readonly trail: AuditTrail;
  readonly #runtime: Runtime;
  readonly #upkeep: AuditUpkeep;
  readonly #payloadOf: (report: CallReport) => string;
  /** The calls whose dispatch is on record. Every copy of a call has the same `trace`. */
  readonly #dispatched = new WeakSet<TraceContext>();
  #strangers = { second: 0, recorded: 0, passedOver: 0 };

  constructor(runtime: Runtime, settings: AuditSettings) {
    this.#runtime = runtime;
    this.trail = new AuditTrail(runtime, settings);
    this.#upkeep = new AuditUpkeep(this.trail, runtime, settings);
    this.#payloadOf = payloadFields(settings);
  }

  /** The last layer that a call with an effect passes before it leaves. An idempotent call has one too. */
  readonly beforeWrites: Layer = (inner) => (call) => {
    const { method, target, trace } = call;
    if (method !== "tools/call" || !target || target.effect === "read") return inner(call);
    const fields = dispatchFields(call, target.name, this.#runtime.clock.now());
    return this.trail.append(entryOf(call, fields, false)).then((isStored) => {
      if (!isStored) return UNRECORDED;
      if (trace) this.#dispatched.add(trace);
      return inner(call);
    });
  };

  /**
   * The outcome that the caller may be given. Nothing is handed out unrecorded, but for the end of a write: that has
   * happened, its dispatch is on record, and withholding the end would only invite a second try.
   */
  record(report: CallReport): Promise<Outcome> {
    const { call, outcome } = report;
    const hasLeft = call.trace !== undefined && this.#dispatched.has(call.trace);
    const storing = this.trail.append(entryOf(call, callFields(report) + this.#payloadOf(report), hasLeft));
    return storing.then((isStored) => {
      if (isStored || hasLeft) return outcome;
      this.trail.countRefusal();
      return UNRECORDED;
    });
  }

  event(kind: string, details: JsonObject): Promise<unknown> {
    return this.trail.event(kind, details);
  }

  /** A request was turned away before anyone knew who sent it. */
  stranger({ address, agent }: Origin, reason: string): void {
    const now = this.#runtime.clock.now();
    const second = Math.floor(now / 1000);
    if (second !== this.#strangers.second) this.#strangers = { ...this.#strangers, second, recorded: 0 };
    const strangers = this.#strangers;
    if (strangers.recorded++ >= STRANGERS_PER_SECOND) strangers.passedOver++;
    else {
      const client = { client_address: address, user_agent: agent && shortened(agent) };
      const details = { ...client, status: "denied", reason, passed_over: strangers.passedOver };
      strangers.passedOver = 0;
      void this.trail.append({ fields: eventFields("authentication", details, now), isOwed: false });
    }
  }

  close(): Promise<void> {
    return this.#upkeep.close();
  }
}

function entryOf({ trace, origin }: Call, fields: string, isOwed: boolean): Entry {
  return { fields, isOwed, trace: trace?.traceId, session: origin?.session && shortened(origin.session) };
}
