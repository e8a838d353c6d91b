import { type ChildProcessWithoutNullStreams, spawnSync } from "node:child_process";
import spawn from "cross-spawn";
import { onExit } from "signal-exit";
import { type Clock, sleep } from "../../core/clock.js";
import type { CommandEndpoint } from "../../core/settings.js";

/** What a program needs in order to run at all. The rest of our environment may hold other servers' secrets. */
const INHERITED = [
  ...["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "LANG", "LC_ALL"],
  ...["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "SSL_CERT_DIR"],
  ...["APPDATA", "LOCALAPPDATA", "USERPROFILE", "USERNAME", "HOMEDRIVE", "HOMEPATH", "TEMP", "TMP", "PATHEXT"],
  ...["SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PROGRAMFILES", "PROCESSOR_ARCHITECTURE"],
];

const isWindows = process.platform === "win32";
/** How long the processes have to end after the end of stdin, and again after SIGTERM. */
const GRACE_MS = 1000;
const POLL_MS = 10;

export interface ProcessTree {
  readonly child: ChildProcessWithoutNullStreams;
  /** Ends the child and all that it started: by closing stdin, then SIGTERM, then SIGKILL. */
  end(): Promise<void>;
}

export function environmentOf(endpoint: CommandEndpoint): Record<string, string | undefined> {
  return { ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])), ...endpoint.env };
}

/** A launcher such as `npx` starts the real server as a grandchild, so the child leads a process group of its own. */
export function startProcessTree(endpoint: CommandEndpoint, clock: Clock): ProcessTree {
  const options = { cwd: endpoint.cwd, env: environmentOf(endpoint), detached: !isWindows, windowsHide: true };
  const child = spawn(endpoint.command, endpoint.args, options) as ChildProcessWithoutNullStreams;
  if (!child.stdin) {
    // Node gives such a child no pipes, and then an error that would end this process if nobody listened.
    child.on("error", () => {});
    throw new Error("too many files are open to start another process");
  }
  const hasExited = () => child.pid === undefined || child.exitCode !== null || child.signalCode !== null;

  /** Whether any process was there to get the signal. */
  const signal = (name: NodeJS.Signals | 0): boolean => {
    if (child.pid === undefined) return false;
    if (isWindows)
      return !hasExited() && (name === 0 || Boolean(spawnSync("taskkill", ["/T", "/F", "/PID", `${child.pid}`])));
    try {
      return process.kill(-child.pid, name);
    } catch {
      return false;
    }
  };

  const waitUntil = async (isDone: () => boolean) => {
    for (let waitedMs = 0; waitedMs < GRACE_MS && !isDone(); waitedMs += POLL_MS) await sleep(clock, POLL_MS);
  };

  const forgetAtExit = onExit(() => void signal("SIGKILL"));

  const end = async () => {
    child.stdin.end();
    await waitUntil(hasExited);
    if (signal("SIGTERM")) await waitUntil(() => !signal(0));
    if (signal("SIGKILL")) await waitUntil(hasExited);
    forgetAtExit();
    for (const stream of child.stdio) stream?.destroy();
  };

  let ending: Promise<void> | undefined;
  return { child, end: () => (ending ??= end()) };
}
