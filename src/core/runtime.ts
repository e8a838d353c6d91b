import type { Clock } from "./clock.js";
import type { Logger } from "./logger.js";
import type { Store } from "./store.js";

/** The outside world, as every part gets it. */
export interface Runtime {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly store: Store;
}
