import {
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import type { Fail, Parsed } from "./document.js";

/** JSON as editors allow it, with comments and trailing commas. */
export function parse(text: string, fail: Fail): Parsed {
  const errors: ParseError[] = [];
  const root = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [error] = errors;
  if (error) {
    const words = printParseErrorCode(error.error).replace(/(?<=.)[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    fail(error.offset, `${words}.${words.includes("escape") ? " Write each `\\` of a path twice." : ""}`);
  }
  if (root) refuseRepeatedKeys(root, fail);
  return {
    value: root && getNodeValue(root),
    offsetOf(path) {
      const node = root && findNodeAtLocation(root, [...path]);
      return (node?.parent?.type === "property" ? node.parent : node)?.offset;
    },
  };
}

/** Otherwise the last one would win in silence, and a server would go missing. */
function refuseRepeatedKeys({ type, children = [] }: Node, fail: Fail): void {
  const seen = new Set<string>();
  for (const child of children) {
    const key: string = child.children?.[0]?.value;
    if (type === "object" && seen.has(key)) fail(child.offset, `The key \`${key}\` is given twice.`);
    seen.add(key);
    refuseRepeatedKeys(child, fail);
  }
}
