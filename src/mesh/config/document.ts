import { readFileSync } from "node:fs";
import { extname } from "node:path";
import { ConfigError } from "../../core/errors.js";

export type Path = readonly (string | number)[];

/** A config as it was written, before any meaning is given to it. */
export interface Document {
  readonly value: unknown;
  /** YAML is capmesh's own format. The others may be a client's, with keys of its own. */
  readonly format: "yaml" | "json" | "object";
  /** `file:line:column` of a key, or of the nearest key above it that exists. Absent for an object. */
  readonly locate?: (path: Path) => string;
}

export interface Parsed {
  readonly value: unknown;
  offsetOf(path: Path): number | undefined;
}

/** Throws with the position of a syntax error. */
export type Fail = (offset: number, message: string) => never;

/** What comes along with text that is copied from a page or a chat, and is hard to see in an editor. */
const PASTING_HINTS: readonly (readonly [RegExp, string])[] = [
  [/^\s*```/, " Remove the ``` lines around the config."],
  [/\u00a0/, " This line has a no-break space: replace it with a plain one."],
  [/[“”‘’]/, " This line has curly quotes: replace them with straight ones."],
  [/\r./, " Its lines end in CR alone: save it with LF or CRLF."],
];

export async function readDocument(file: string): Promise<Document> {
  const text = readText(file);
  const at = (offset: number) => {
    const lines = text.slice(0, offset).split("\n");
    return `${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  };
  const fail: Fail = (offset, message) => {
    const line = text.split("\n")[text.slice(0, offset).split("\n").length - 1] ?? "";
    const [, hint = ""] = PASTING_HINTS.find(([pattern]) => pattern.test(line)) ?? [];
    throw new ConfigError(`${at(offset)}: ${message}${hint}`);
  };
  const extension = extname(file).toLowerCase();
  const isJson = extension.startsWith(".json") || (!/^\.ya?ml$/.test(extension) && /^\s*[{/]/.test(text));
  const { parse } = await (isJson ? import("./parse-json.js") : import("./parse-yaml.js"));
  const { value, offsetOf } = parse(text, fail);
  const locate = (path: Path): string => {
    const offset = path.length === 0 ? 0 : offsetOf(path);
    return offset === undefined ? locate(path.slice(0, -1)) : at(offset);
  };
  return { value, format: isJson ? "json" : "yaml", locate };
}

function readText(file: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (cause) {
    const { code } = cause as NodeJS.ErrnoException;
    const reasons: Record<string, string> = {
      ENOENT: "there is no such file",
      EISDIR: "it is a folder",
      ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text. Save it as UTF-8",
    };
    throw new ConfigError(`Cannot read ${file}: ${reasons[code ?? ""] ?? code}.`, { cause });
  }
}
