import { createRequire } from "node:module";
import type { UriTemplate } from "@modelcontextprotocol/client";

/** A template with several variables matches in more than linear time. */
const MAX_URI_LENGTH = 2048;

type Sdk = typeof import("@modelcontextprotocol/client");
let sdk: Sdk | undefined;

export type UriVariables = Record<string, string | string[]>;

/** Gives the variables of a URI that fits the RFC 6570 template, still percent-encoded. A broken template fits none. */
export function uriMatcher(template: string): (uri: string) => UriVariables | undefined {
  const [prefix = ""] = template.split("{", 1);
  let parsed: UriTemplate | undefined;
  return (uri) => {
    if (uri.length > MAX_URI_LENGTH || !uri.startsWith(prefix)) return undefined;
    // The SDK takes a tenth of a second to load, which most processes never need to spend.
    sdk ??= createRequire(import.meta.url)("@modelcontextprotocol/client") as Sdk;
    try {
      parsed ??= new sdk.UriTemplate(template);
      return parsed.match(uri) ?? undefined;
    } catch {
      return undefined;
    }
  };
}
