import type { Cancellation } from "../core/cancellation.js";
import { backoffMs, type Clock, sleep } from "../core/clock.js";

/** A stream that lasted this long was a success, even if nothing came on it. */
const LASTING_MS = 5000;

/**
 * Opens a stream again each time that it ends, and backs off while it does not last. `open` resolves when the stream
 * has ended: with the least time to wait, or with nothing if there is no use in trying again.
 */
export async function keepOpen(
  clock: Clock,
  cancellation: Cancellation,
  open: () => Promise<number | undefined>,
): Promise<void> {
  for (let failures = 1; !cancellation.cancelled; failures++) {
    const openedAt = clock.elapsed();
    const leastMs = await open();
    if (leastMs === undefined) return;
    if (clock.elapsed() - openedAt > LASTING_MS) failures = 1;
    await sleep(clock, Math.max(leastMs, backoffMs(clock, failures, 200, LASTING_MS)), cancellation);
  }
}
