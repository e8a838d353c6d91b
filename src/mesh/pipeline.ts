import { type Handler, type Layer, stack } from "../core/handler.js";
import type { Runtime } from "../core/runtime.js";
import type { Service } from "../core/service.js";
import { continuations } from "../layers/continuations.js";
import { fallback } from "../layers/fallback.js";
import { follow } from "../layers/follow/follow.js";
import type { Ledger } from "../layers/ledger/ledger.js";
import { normalize } from "../layers/normalize.js";
import { type Hold, resolve } from "../layers/resolve.js";
import { suspend } from "../layers/suspend.js";
import { type BreachListener, validate } from "../layers/validate.js";

export interface PipelineParts {
  readonly runtime: Runtime;
  readonly catalog: Service["catalog"];
  readonly ledger: Ledger;
  readonly hold?: Hold;
  readonly userLayers?: readonly Layer[];
  readonly onBreach: BreachListener;
  /** A mesh's router, or a kit server's own functions. */
  readonly end: Handler;
}

/** The way of every call, in the library, the gateway and the kit alike. */
export function createPipeline({
  runtime,
  catalog,
  ledger,
  hold,
  userLayers = [],
  onBreach,
  end,
}: PipelineParts): Handler {
  const { clock } = runtime;
  const resolveName = resolve(catalog, clock, hold);

  const checked: Handler = stack(
    [
      validate(onBreach),
      follow(clock),
      ledger.layer,
      normalize,
      suspend(clock),
      fallback((call) => asFallback(call), clock),
    ],
    end,
  );
  // A fallback is a call of another capability, and passes every check as such.
  const asFallback = resolveName(checked);

  // The user's layers come before the checks, so that these judge what is really sent.
  return stack([continuations(runtime), resolveName, ...userLayers], checked);
}
