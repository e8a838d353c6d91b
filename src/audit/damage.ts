import { parseJson, stringifyJson } from "../core/exact-json.js";
import { linkOf, matchesItsHash } from "./line.js";

/** Why a line is not a sound record. Most often it is how the export was saved, and nobody's doing. */
export function damageOf(line: string): string {
  if (line.startsWith("\x1f\ufffd") || line.startsWith("PK\x03\x04")) return "The file is compressed. Unpack it first.";
  if (line.includes("{\0")) return "The file is in UTF-16, as Windows PowerShell's `>` writes it. Save it as UTF-8.";
  if (line === "{" || line.startsWith("[")) return "This is not JSON Lines. Use the output of `capmesh audit export`.";
  if (isRewritten(line)) return "A tool has rewritten its JSON. Verify the export as capmesh printed it.";
  if (linkOf(line)) return "It was edited: it does not match its hash.";
  return line.startsWith('{"v":') && !line.endsWith("}") ? "The line is cut off." : "It is not an audit record.";
}

/** That does not make it sound: a parser drops a repeated key, which another reader would believe. */
function isRewritten(line: string): boolean {
  try {
    const compact = stringifyJson(parseJson(line));
    const link = linkOf(compact);
    return link !== undefined && matchesItsHash(compact, link);
  } catch {
    return false;
  }
}
