// What the runner tells each program that it starts, as JSON in the program's one argument.

export const REVISIONS = { modern: "2026-07-28", legacy: "2025-11-25" } as const;
export const IDENTITY = { name: "bench", version: "1.0.0" };
/** The upstream's key in a config, and so the prefix of its tool's name. */
export const SERVER = "bench";

export const CALLER = "bench";

export type Era = keyof typeof REVISIONS;
export type Endpoint = { readonly url: string } | { readonly command: string; readonly args: string[] };

export interface Setup {
  readonly era: Era;
  /** The server that the program calls, if it calls one. */
  readonly target?: Endpoint;
  /** For the upstream: serve on stdio, in place of HTTP. */
  readonly stdio?: boolean;
  /** An API key, which capmesh demands and the load sends. */
  readonly key?: string;
}

export const callersOf = ({ key }: Setup) => (key ? { [CALLER]: { key, allow: ["*"] } } : undefined);

export const ownSetup = (): Setup => JSON.parse(String(process.argv[2]));

export function ownTarget(): Endpoint {
  const { target } = ownSetup();
  if (!target) throw new Error("This program needs a server to call");
  return target;
}

export function ownTargetUrl(): URL {
  const target = ownTarget();
  if (!("url" in target)) throw new Error("This program calls only HTTP servers");
  return new URL(target.url);
}
