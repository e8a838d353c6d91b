import type { Logger } from "../core/logger.js";
import type { BreachListener } from "../layers/validate.js";

/** Counts the results that break their output schema. Each capability is warned of once. */
export class Breaches {
  readonly #logger: Logger;
  readonly #byReplica = new Map<string | undefined, number>();
  readonly #reported = new Set<string>();

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  readonly add: BreachListener = ({ name }, replicaId, problem) => {
    this.#byReplica.set(replicaId, this.of(replicaId) + 1);
    if (this.#reported.has(name)) return;
    this.#reported.add(name);
    this.#logger.warn(
      { server: replicaId, tool: name },
      `A result of \`${name}\` breaks its output schema. ${problem}`,
    );
  };

  readonly of = (replicaId: string | undefined): number => this.#byReplica.get(replicaId) ?? 0;
}
