const FIRST_TOKENS = 20;
const MOST_TOKENS = 100;
const TOKENS_PER_CALL = 0.2;
const TOKENS_PER_SECOND = 2;

/** Keeps an outage from being multiplied: in the long run, a replica gets one retry for every five calls. */
export class RetryBudget {
  #tokens = FIRST_TOKENS;
  #spentAt: number | undefined;

  earn(): void {
    if (this.#tokens < MOST_TOKENS) this.#tokens += TOKENS_PER_CALL;
  }

  spend(now: number): boolean {
    // Time earns too, so that a server with few calls can still retry them.
    const byTime = ((now - (this.#spentAt ?? now)) / 1000) * TOKENS_PER_SECOND;
    this.#tokens = Math.max(this.#tokens, Math.min(FIRST_TOKENS, this.#tokens + byTime));
    this.#spentAt = now;
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}
