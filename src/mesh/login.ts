import type { Caller } from "../core/caller.js";
import { MeshError } from "../core/errors.js";
import { fault } from "../core/outcome.js";
import { redacted } from "../upstream/faults.js";
import { SignInError } from "../upstream/oauth/sign-in-error.js";
import type { Engine } from "./engine.js";

export interface LoginOptions {
  /** Shows the person this URL, in a browser that can reach this machine's loopback address. */
  open(url: string): unknown;
}

/**
 * Signs the caller in to each replica of a server, and resolves once the caller's lists show what that opens.
 * @throws MeshError, or what `open` throws.
 */
export async function login(engine: Engine, name: string, caller: Caller, options: LoginOptions): Promise<void> {
  const server = engine.directory.entries.find((entry) => entry.server.name === name)?.server;
  if (!server) throw new MeshError(fault("not_found", `There is no server \`${name}\`.`));
  const [{ maySignIn }, { signIn }] = await Promise.all([
    import("../upstream/oauth/oauth-credentials.js"),
    import("../upstream/oauth/sign-in.js"),
  ]);
  const endpoints = server.endpoints.filter((endpoint) => endpoint.kind === "url").filter(maySignIn);
  if (endpoints.length === 0) {
    const reason = server.problem ?? "That takes a `url`, with no Authorization header and without `oauth: false`.";
    throw new MeshError(fault("unavailable", `Cannot sign in to \`${name}\`. ${reason}`, { step: "config" }));
  }
  // The addresses of one host share its sign-in.
  const distinct = new Map(endpoints.map((endpoint) => [endpoint.socket ?? endpoint.url, endpoint]));
  try {
    for (const endpoint of distinct.values())
      await signIn({ server: name, endpoint, caller, open: (url) => options.open(url) }, engine.runtime);
  } catch (error) {
    throw error instanceof SignInError ? new MeshError(redacted(error.fault, server.secrets)) : error;
  }
  await engine.directory.refresh(caller);
  await engine.catalog(caller);
}
