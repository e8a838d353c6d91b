import { unwatchFile, watchFile } from "node:fs";
import type { Clock, Timer } from "../../core/clock.js";

const POLL_MS = 200;
/** An editor may save in several writes, and half a YAML file can be a valid one. So it must hold still for a poll. */
const SETTLE_MS = POLL_MS + 50;

/**
 * Calls `changed` after each save, until the returned function is called. It polls: events from the file system miss
 * a swapped symlink, as in a Kubernetes ConfigMap, and a file that is mounted into a container.
 */
export function watchSaves(file: string, clock: Clock, changed: () => void): () => void {
  let timer: Timer | undefined;
  const onChange = () => {
    timer?.cancel();
    timer = clock.later(SETTLE_MS, changed);
  };
  watchFile(file, { interval: POLL_MS, persistent: false }, onChange);
  // A save between the first reading and the watcher's first look would otherwise pass unseen.
  onChange();
  return () => {
    timer?.cancel();
    unwatchFile(file, onChange);
  };
}
