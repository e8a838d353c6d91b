import { pino, stdSerializers } from "pino";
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
  const write = (line: string) => {
    const safe = withoutCredentials(line);
    process.stderr.write(style === "json" ? safe : plain(JSON.parse(safe)));
  };
  return pino(
    {
      level,
      base: { name: "capmesh" },
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: outlineOf },
    },
    { write },
  );
}

/** The errors of HTTP clients and database drivers carry the whole request, with its headers, in their other fields. */
function outlineOf(error: unknown): object {
  if (!(error instanceof Error)) return { type: typeof error };
  const { type, message, stack, code } = stdSerializers.err(error);
  return { type, message, stack, code };
}

/** A URL's user, a URL's parameter and an Authorization header. No match holds a quote or a backslash, so JSON stays JSON. */
const CREDENTIALS = [
  /(:\/\/)[^\s/"\\]+(?=@)/g,
  /([?&][\w-]{0,32}(?:key|token|secret|password|signature)=)[^\s&"\\]+/gi,
  /(Bearer |Basic )[\w.~+/=-]{16,}/g,
];

/** For what a tool's exception, a server's error or a child's stderr repeats, where the value is not known to us. */
function withoutCredentials(line: string): string {
  return CREDENTIALS.reduce((rest, pattern) => rest.replace(pattern, "$1***"), line);
}

function plain({ level, msg, detail, err }: { level: string; msg: string; detail?: string; err?: Error }): string {
  const lines = [`capmesh: ${level === "info" ? "" : `${level}: `}${msg}`, detail, err?.stack]
    .filter(Boolean)
    .join("\n");
  return `${printable(lines).replaceAll("\n", "\n    ")}\n`;
}
