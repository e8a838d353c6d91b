import { setFlagsFromString } from "node:v8";
import { LOCAL } from "../core/caller.js";
import type { Capability } from "../core/capability.js";
import { ConfigError } from "../core/errors.js";
import { asArray } from "../core/json.js";
import { startGateway } from "../gateway/gateway.js";
import { createLogger } from "../mesh/logger.js";
import { type CommonOptions, settingsFrom } from "./open.js";
import { plural, print } from "./output.js";

interface ServeOptions extends CommonOptions {
  readonly port?: number;
  readonly host?: string;
  readonly stdio?: boolean;
  readonly as?: string;
}

export async function run(options: ServeOptions): Promise<number> {
  // V8 can take a burst at the start for a sign that calls live long, and from then on allocate part of each in the old
  // generation, which costs up to half as much CPU again. The process is ours here, as it is not in the library.
  setFlagsFromString("--no-allocation-site-pretenuring");
  const settings = await settingsFrom(options);
  const { host = settings.listen.host, port = settings.listen.port, stdio = false, as } = options;
  if (as !== undefined && !stdio)
    throw new ConfigError("`--as` goes with `--stdio`. Over HTTP, each client shows its own key.");
  const logger = createLogger("info");
  const { engine, url } = await startGateway(settings, {
    listen: { ...settings.listen, host, port },
    stdio,
    as,
    logger,
  });

  const { capabilities } = engine.directory.current(LOCAL);
  const servers = engine.status();
  const up = servers.filter(({ state }) => state === "up" || state === "idle").length;
  const summary = `${plural(capabilities.length, "tool")} from ${up < servers.length ? `${up} of ` : ""}${plural(servers.length, "server")}`;
  if (url === undefined) logger.info({}, `Serving ${summary} on stdio.`);
  else
    print(`capmesh serves ${summary} at ${url}\n\nTry it:\n  ${firstCommand(url, capabilities, engine.gate.isOpen)}\n`);
  return 0;
}

function firstCommand(url: string, capabilities: readonly Capability[], isOpen: boolean): string {
  const request = JSON.stringify(firstRequest(isOpen ? capabilities : []));
  return `curl ${url} ${isOpen ? "" : '-H "Authorization: Bearer $CAPMESH_KEY" '}-d '${request}'`;
}

/** A call that is harmless and needs no arguments, or else the list. */
function firstRequest(capabilities: readonly Capability[]): object {
  const harmless = capabilities.find(
    ({ effect, inputSchema }) => effect === "read" && asArray(inputSchema.required).length === 0,
  );
  const request = harmless ? { method: "tools/call", params: { name: harmless.alias } } : { method: "tools/list" };
  return { jsonrpc: "2.0", id: 1, ...request };
}
