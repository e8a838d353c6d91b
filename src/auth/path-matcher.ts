import { posix } from "node:path";
import picomatch from "picomatch";

/** What a path can begin with. Each is set aside before `..` is resolved, so that `~/../a` cannot pass for `a`. */
const ROOTS = {
  url: /^[A-Za-z][\w+.-]*:\/\/[^/]*/,
  drive: /^[A-Za-z]:(?=\/)/,
  share: /^\/\/[^/]+\/[^/]+/,
  home: /^~[^/]*/,
  absolute: /^(?=\/)/,
  relative: /^/,
};

type RootKind = keyof typeof ROOTS;

interface Path {
  readonly kind: RootKind;
  readonly text: string;
  /** Whether it leads out of the folder that it starts in, to one that only the server knows. */
  readonly climbs: boolean;
}

/** Tells whether a path or a URL lies within the glob. It is never read as a pattern itself. */
export function pathMatcher(written: string): (subject: string) => boolean {
  const isWindows = /^([A-Za-z]:[\\/]|\\\\)/.test(written);
  const glob = normalized(written.replaceAll("\\", "/").replace(/\/$/, "/**"), isWindows);
  // Only `*`, `?` and `{a,b}` mean anything: folders have brackets in their names.
  const escaped = glob.text.replace(/[()[\]!+@|^$"]/g, "\\$&");
  const matches = picomatch(escaped, { dot: true, windows: false, nocase: isWindows });
  return (subject) =>
    readingsOf(subject, isWindows)
      .map((reading) => normalized(reading, isWindows))
      .every(({ kind, text, climbs }) => kind === glob.kind && !climbs && matches(text));
}

/** Servers differ in how they read a path, so it has to be covered however it is read. */
function readingsOf(subject: string, isWindows: boolean): string[] {
  const decoded = (text: string) => text.replace(/%2e/gi, ".").replace(/%2f/gi, "/").replace(/%5c/gi, "\\");
  const readings = [subject]
    .flatMap((text) => [text, text.trim().replace(/^["']|["']$/g, "")])
    // A URL's path ends at its query, after which `..` undoes nothing.
    .flatMap((text) => (ROOTS.url.test(text) ? [text, text.split(/[?#]/, 1)[0] as string] : text))
    .flatMap((text) => [text, decoded(text)])
    .flatMap((text) => [text.replaceAll("\\", "/"), ...(isWindows ? [] : [text])]);
  return [...new Set(readings)];
}

function normalized(path: string, isWindows: boolean): Path {
  const kinds = Object.keys(ROOTS) as RootKind[];
  const kind = kinds.find((each) => (isWindows || each !== "share") && ROOTS[each].test(path)) as RootKind;
  const root = ROOTS[kind].exec(path)?.[0] ?? "";
  const below = path.slice(root.length);
  // `..` stops at every root but a home, which has folders above it.
  const rest = posix.normalize(kind === "home" ? `.${below}` : below).replace(/(?<=.)\/$/, "");
  const text = kind === "relative" || kind === "absolute" ? rest : posix.join("/", rest).replace(/^\/$/, "");
  return { kind, text: root + text, climbs: /^\.\.(\/|$)/.test(rest) };
}
