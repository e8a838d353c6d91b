import type { Listener } from "./listener.js";

const SIGNALS = ["SIGTERM", "SIGINT"] as const;

/** The close of each server in this process that is still open. */
const closers = new Set<() => Promise<void>>();

/**
 * Returns the function that closes the listener and then calls `release`. SIGTERM and SIGINT call it too, and so does
 * the end of stdin. A second signal ends the process at once.
 */
export function closeOnSignals(listener: Listener, release: () => Promise<void>): () => Promise<void> {
  let closed: Promise<void> | undefined;
  const close = () => {
    closed ??= listener
      .close()
      .finally(release)
      .finally(() => {
        closers.delete(close);
        if (closers.size === 0) stopListening();
      });
    return closed;
  };
  if (closers.size === 0) for (const signal of SIGNALS) process.on(signal, onSignal);
  closers.add(close);
  void listener.abandoned.then(close);
  return close;
}

function stopListening(): void {
  for (const signal of SIGNALS) process.off(signal, onSignal);
}

let signalledAt: number | undefined;

async function onSignal(signal: NodeJS.Signals): Promise<void> {
  // Under npm one Ctrl-C arrives twice: from the terminal, and passed on.
  if (signalledAt !== undefined) return performance.now() - signalledAt > 500 ? process.exit(1) : undefined;
  signalledAt = performance.now();
  const isAlone = process.listenerCount(signal) <= 1 + observerCount();
  await Promise.all([...closers].map((close) => close()));
  signalledAt = undefined;
  // An application that listens for the signal itself decides when to exit. Otherwise nothing may outlast it.
  if (isAlone) process.exit();
}

/** signal-exit, which ends our children when we exit, listens for signals only to observe them. */
function observerCount(): number {
  return Reflect.get(globalThis, Symbol.for("signal-exit emitter"))?.count ?? 0;
}
