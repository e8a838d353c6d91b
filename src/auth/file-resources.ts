// A file that a tool would refuse to read must not be had as a resource.
import type { Target } from "../core/capability.js";
import type { Catalog } from "../core/catalog.js";
import { type Permission, shortfall } from "./permissions.js";

const READ = "filesystem:read:";

/** What the permissions lack for a `file:` resource in a namespace whose tools need a permission to read files. */
export function fileShortfall(target: Target, catalog: Catalog, held: readonly Permission[]): string | undefined {
  const uri = target.providers[0]?.name ?? "";
  if (target.kind !== "resource" || !/^\s*file:/i.test(uri) || !guardsFiles(catalog, target.namespace))
    return undefined;
  return shortfall(`${READ}{path}`, { path: pathOf(uri) }, held);
}

function guardsFiles({ capabilities }: Catalog, namespace: string): boolean {
  return capabilities.some(
    (tool) => tool.namespace === namespace && tool.requires.some((each) => each.startsWith(READ)),
  );
}

/** The path as written, not as a URL parser would tidy it, so that each way of reading it is judged. */
function pathOf(uri: string): string | undefined {
  const path = /^file:(?:\/\/(?:localhost)?|(?!\/\/))(\/[^?#]*)$/i.exec(uri)?.[1];
  try {
    return path && decodeURIComponent(path).replace(/^\/(?=[A-Za-z]:)/, "");
  } catch {
    return undefined;
  }
}
