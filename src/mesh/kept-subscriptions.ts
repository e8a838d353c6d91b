import type { Call } from "../core/call.js";
import { Cancellation } from "../core/cancellation.js";
import type { Handler } from "../core/handler.js";
import type { Logger } from "../core/logger.js";
import type { Outcome } from "../core/outcome.js";

interface Placement {
  readonly replica: string | undefined;
  /** Ends the subscription at that replica alone. */
  readonly lifetime: Cancellation;
}

/** Carries subscriptions over from a server that a changed config has replaced. Their clients hear nothing of it. */
export class KeptSubscriptions {
  readonly #inner: Handler;
  readonly #logger: Logger;
  readonly #placements = new Map<Call, Placement>();

  constructor(inner: Handler, logger: Logger) {
    this.#inner = inner;
    this.#logger = logger;
  }

  readonly handle: Handler = (call) => (call.lifetime ? this.#place(call) : this.#inner(call));

  /** Subscribes anew, through every check, wherever the catalog now leads. */
  moveFrom(replicas: readonly string[]): void {
    for (const [call, { replica = "", lifetime }] of [...this.#placements]) {
      if (!replicas.includes(replica)) continue;
      lifetime.cancel();
      this.#place({ ...call, cancellation: new Cancellation() }).then(
        (outcome) =>
          outcome.kind === "fault" && this.#logger.warn({ replica }, `A subscription has ended. ${outcome.message}`),
        (err) => this.#logger.error({ err, replica }, "A subscription has ended."),
      );
    }
  }

  async #place(call: Call): Promise<Outcome> {
    const lifetime = new Cancellation();
    const end = () => lifetime.cancel();
    call.lifetime?.on(end);
    const outcome = await this.#inner({ ...call, lifetime });
    if (outcome.kind === "result") this.#placements.set(call, { replica: outcome.attempts.at(-1)?.provider, lifetime });
    else end();
    lifetime.on(() => {
      call.lifetime?.off(end);
      this.#placements.delete(call);
    });
    return outcome;
  }
}
