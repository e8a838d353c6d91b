// Node loads this before the command. At its end it prints the process's peak resident memory, in KiB, to stderr.
import { readFileSync, writeSync } from "node:fs";

/** On Linux, `maxRSS` starts from the size of the parent that forked this process. */
function peakKiB(): number {
  if (process.platform !== "linux") return process.resourceUsage().maxRSS;
  return Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))?.[1]);
}

process.on("exit", () => writeSync(2, `${peakKiB()}`));
