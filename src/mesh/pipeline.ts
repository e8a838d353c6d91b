import { type Handler, type Layer, stack } from "../core/handler.js";
import type { Runtime } from "../core/runtime.js";
import type { Service } from "../core/service.js";
import { continuations } from "../layers/continuations.js";
import { follow } from "../layers/follow.js";
import { type Hold, resolve } from "../layers/resolve.js";
import { suspend } from "../layers/suspend.js";
import { type BreachListener, validate } from "../layers/validate.js";

export interface PipelineParts {
  readonly runtime: Runtime;
  readonly catalog: Service["catalog"];
  readonly hold?: Hold;
  readonly userLayers?: readonly Layer[];
  readonly onBreach: BreachListener;
  /** A mesh's router, or a kit server's own functions. */
  readonly end: Handler;
}

/** The way of every call, in the library, the gateway and the kit alike. */
export function createPipeline({ runtime, catalog, hold, userLayers = [], onBreach, end }: PipelineParts): Handler {
  return stack(
    [
      continuations(runtime),
      resolve(catalog, hold),
      // Before the checks, so that these judge what is really sent.
      ...userLayers,
      validate(onBreach),
      follow(runtime.clock),
      suspend(runtime.clock),
    ],
    end,
  );
}
