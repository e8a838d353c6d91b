import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  parseDocument,
  visit,
  type YAMLError,
} from "yaml";
import { messageOf } from "../../core/outcome.js";
import type { Fail, Parsed } from "./document.js";

/** Under these keys everything is text, so `1.10`, `007` and `True` must stay as they were typed. */
const TEXT_KEYS = new Set([
  ...["args", "command", "env", "environment", "headers", "namespace", "tags", "include", "exclude", "roots"],
  ...["key", "claims", "audience", "passphrase", "clientId", "clientSecret"],
]);

export function parse(text: string, fail: Fail): Parsed {
  const document = parseDocument(text, { prettyErrors: false, merge: true });
  // YAML only warns of an unknown tag, and reads a password such as `!abc` as nothing.
  const [error] = [...document.errors, ...document.warnings];
  if (error) fail(error.pos[0], describe(error, text));
  keepTextAsTyped(document, fail);
  return {
    value: plainValue(document, fail),
    offsetOf(path) {
      const parent = path.length > 1 ? document.getIn(path.slice(0, -1), true) : document.contents;
      const last = path.at(-1);
      const node = isMap(parent)
        ? parent.items.find(({ key }) => isScalar(key) && key.value === last)?.key
        : isCollection(parent) && parent.get(last, true);
      return isNode(node) ? node.range?.[0] : undefined;
    },
  };
}

function plainValue(document: Document, fail: Fail): unknown {
  try {
    // The default of 100 is too few for a config whose servers all share one anchor.
    return document.toJS({ maxAliasCount: 10_000 });
  } catch (cause) {
    return fail(0, `${messageOf(cause)}.`);
  }
}

function describe({ code, message, pos: [offset] }: YAMLError, text: string): string {
  const rest = text.slice(offset);
  if (code === "DUPLICATE_KEY") return `The key \`${rest.split(/[:\n]/, 1)[0]}\` is given twice.`;
  if (code === "MULTIPLE_DOCS") return "A second document begins here, but a config is one. Remove the `---`.";
  // YAML's own message would quote the value, which may be a secret.
  if (code === "TAG_RESOLVE_FAILED" || code === "BAD_SCALAR_START") return needsQuotes(rest.charAt(0));
  if (text[offset - 1] === "$") return `${message}. Inside [ ] or { }, put a \`\${VARIABLE}\` in quotes.`;
  return `${message}.`;
}

function needsQuotes(first: string): string {
  return `A value that begins with \`${first}\` needs quotes.`;
}

function keepTextAsTyped(document: Document, fail: Fail): void {
  visit(document, {
    Alias(_role, node, ancestors) {
      const target = node.resolve(document);
      if (!target) fail(node.range?.[0] ?? 0, `No anchor has this name. ${needsQuotes("*")}`);
      if (ancestors.includes(target)) fail(node.range?.[0] ?? 0, "This alias stands inside its own anchor.");
    },
    Scalar(role, node, ancestors) {
      if (node.anchor && node.source === "" && node.value === null) fail(node.range?.[0] ?? 0, needsQuotes("&"));
      const isText = role === "key" || ancestors.some((above) => isPair(above) && TEXT_KEYS.has(String(above.key)));
      // A null unsets a variable or a header, but in a list `~` is a folder.
      const isTyped = node.value === null ? typeof role === "number" : typeof node.value !== "symbol";
      if (isText && isTyped) node.value = node.source;
    },
  });
}
