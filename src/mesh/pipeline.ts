import { authorize } from "../auth/authorize.js";
import type { Call } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import type { Catalog } from "../core/catalog.js";
import { type Handler, type Layer, stack } from "../core/handler.js";
import type { Runtime } from "../core/runtime.js";
import type { Service } from "../core/service.js";
import { continuations } from "../layers/continuations.js";
import { fallback } from "../layers/fallback.js";
import { follow } from "../layers/follow/follow.js";
import { normalize } from "../layers/normalize.js";
import { type Hold, resolve } from "../layers/resolve.js";
import { suspend } from "../layers/suspend.js";
import { type BreachListener, validate } from "../layers/validate.js";
import { observe } from "../telemetry/observe.js";
import type { Controls } from "./controls.js";

export interface PipelineParts {
  readonly runtime: Runtime;
  readonly controls: Controls;
  /** As the caller may see it. */
  readonly catalog: Service["catalog"];
  /** As it is now, with what the caller may not use. */
  wholeCatalog(caller: Caller): Catalog;
  readonly hold?: Hold;
  readonly userLayers?: readonly Layer[];
  readonly onBreach: BreachListener;
  /** A mesh's router, or a kit server's own functions. */
  readonly end: Handler;
}

/** The way of every call, in the library, the gateway and the kit alike. */
export function createPipeline(parts: PipelineParts): Handler {
  const { runtime, controls, catalog, wholeCatalog, hold, userLayers = [], onBreach, end } = parts;
  const { clock } = runtime;
  const { auditor } = controls;
  const resolveName = resolve(catalog, clock, hold);
  const needsApproval = ({ caller, target }: Call) =>
    Boolean(target && controls.policy.roleOf(caller)?.grant(target).needsApproval);

  const checked: Handler = stack(
    [
      authorize({ clock, policy: () => controls.policy, wholeCatalog }),
      validate(onBreach),
      follow(clock),
      controls.ledger.layer,
      controls.approvals.layer(needsApproval),
      ...(auditor ? [auditor.beforeWrites] : []),
      normalize,
      suspend(clock),
      fallback((call) => asFallback(call), clock),
    ],
    end,
  );
  // A fallback is a call of another capability, and passes every check as such.
  const asFallback = resolveName(checked);

  return stack(
    [
      observe({ clock, wholeCatalog, metrics: controls.callMetrics, spans: controls.spans, auditor }),
      continuations(runtime),
      controls.ledger.recall.layer(({ caller, name }) => wholeCatalog(caller).nameOf(name)),
      resolveName,
      // Before the checks, so that these judge what is really sent.
      ...userLayers,
    ],
    checked,
  );
}
