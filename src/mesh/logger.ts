import { pino } from "pino";
import type { Logger } from "../core/logger.js";
import { printable } from "../core/wording.js";

export type LogStyle = "json" | "plain";

/**
 * Logs to stderr, since stdout may carry MCP: as JSON lines, or as plain ones where a person is reading.
 * CAPMESH_LOG overrides the level.
 */
export function createLogger(defaultLevel: string, style: LogStyle = process.stderr.isTTY ? "plain" : "json"): Logger {
  const wanted = process.env.CAPMESH_LOG?.toLowerCase() ?? "";
  const level = ["debug", "info", "warn", "error", "silent"].includes(wanted) ? wanted : defaultLevel;
  const write = (line: string) => process.stderr.write(style === "json" ? line : plain(JSON.parse(line)));
  return pino({ level, base: { name: "capmesh" }, formatters: { level: (label) => ({ level: label }) } }, { write });
}

function plain({ level, msg, detail, err }: { level: string; msg: string; detail?: string; err?: Error }): string {
  const lines = [`capmesh: ${level === "info" ? "" : `${level}: `}${msg}`, detail, err?.stack]
    .filter(Boolean)
    .join("\n");
  return `${printable(lines).replaceAll("\n", "\n    ")}\n`;
}
