import type { Listener } from "./listener.js";

const SIGNALS = ["SIGTERM", "SIGINT"] as const;

/** The close of each server in this process that is still open. */
const closers = new Set<() => Promise<void>>();

/**
 * Returns the function that closes the listener and then calls `release`. SIGTERM, SIGINT and the end of stdin call
 * it too, and then end the process. A second signal ends it at once.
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
  void listener.abandoned.then(onAbandoned);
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
  await closeAll();
  signalledAt = undefined;
  // An application that listens for the signal itself decides when to exit. Otherwise nothing may outlast it.
  if (isAlone) process.exit();
}

/** The client has gone. An open pool or timer must not keep its server as an orphan. */
async function onAbandoned(): Promise<void> {
  await closeAll();
  if (signalledAt !== undefined) return;
  if (process.listenerCount("SIGTERM") > observerCount()) process.emit("SIGTERM", "SIGTERM");
  else process.exit();
}

function closeAll(): Promise<unknown> {
  return Promise.all([...closers].map((close) => close()));
}

/** signal-exit, which ends our children when we exit, listens for signals only to observe them. */
function observerCount(): number {
  return Reflect.get(globalThis, Symbol.for("signal-exit emitter"))?.count ?? 0;
}
