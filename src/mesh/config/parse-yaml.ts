import { isCollection, isMap, isNode, isPair, isScalar, parseDocument, visit } from "yaml";
import { messageOf } from "../../core/outcome.js";
import type { Fail, Parsed } from "./document.js";

/** Under these keys everything is text, so `1.10` and `007` must stay as they were typed. */
const TEXT_KEYS = new Set(["args", "command", "env", "environment", "headers", "namespace", "oauth", "key"]);

export function parse(text: string, fail: Fail): Parsed {
  const document = parseDocument(text, { prettyErrors: false, merge: true });
  const [error] = document.errors;
  if (error) {
    const isVariable = /\$$/.test(text.slice(0, error.pos[0]));
    fail(error.pos[0], `${error.message}.${isVariable ? " Inside [ ] or { }, put a `${VARIABLE}` in quotes." : ""}`);
  }
  visit(document, {
    Scalar(role, node, ancestors) {
      // A server's own name, which is the second key from the top, says nothing about what is under it.
      const keys = ancestors.filter(isPair).map(({ key }) => String(key));
      const isText =
        role === "key" || keys.some((key, depth) => TEXT_KEYS.has(key) && (depth !== 1 || keys[0] === "defaults"));
      if (isText && typeof node.value === "number") node.value = node.source;
    },
  });
  let value: unknown;
  try {
    value = document.toJS();
  } catch (cause) {
    fail(0, `${messageOf(cause)}. A value that begins with \`*\` needs quotes.`);
  }
  return {
    value,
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
