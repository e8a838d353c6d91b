import { Console } from "node:console";
import { homedir } from "node:os";
import { join } from "node:path";
import { buildCatalog } from "../catalog/build-catalog.js";
import { changedLists, prepareListing } from "../catalog/listing.js";
import { plainAlias } from "../catalog/names.js";
import type { Replica } from "../core/capability.js";
import { type Catalog, changeNoticeOf } from "../core/catalog.js";
import { systemClock } from "../core/clock.js";
import { digest } from "../core/digest.js";
import type { Logger } from "../core/logger.js";
import type { Service } from "../core/service.js";
import { Watchers } from "../core/watchers.js";
import { Ledger } from "../layers/ledger/ledger.js";
import { listen } from "../listener/listen.js";
import { closeOnSignals } from "../listener/signals.js";
import { Breaches } from "../mesh/breaches.js";
import { loadSettings, stateOf } from "../mesh/config/load.js";
import type { Config } from "../mesh/config/schema.js";
import { policyOf } from "../mesh/config/server-settings.js";
import { createLogger } from "../mesh/logger.js";
import { createPipeline } from "../mesh/pipeline.js";
import { openStore } from "../store/open-store.js";
import { type Offers, offeredBy } from "./lists.js";
import { LocalServer } from "./local-server.js";

export type { Offers };

export interface ServeOptions extends Offers, NonNullable<Config["listen"]> {
  readonly name: string;
  readonly version?: string;
  /** Serve the client that started this process, in place of HTTP. */
  readonly stdio?: boolean;
  /** A folder, or `memory`. Default: a folder in the user's state directory. */
  readonly state?: string;
  /** Whether the server can do its work, for `/readyz`. It cannot if this returns false or throws. */
  readonly health?: () => unknown;
  readonly ledger?: Config["ledger"];
  readonly logger?: Logger;
}

export interface KitServer {
  /** Where MCP is served, unless that is on stdio. */
  readonly url: string | undefined;
  /** Replaces the lists that are given, and tells the clients. */
  update(offers: Offers): void;
  /** Tells the clients that have subscribed to this resource. */
  resourceUpdated(uri: string): void;
  /** Lets the running calls finish, and stops. SIGTERM, SIGINT and the end of stdin do the same, and then exit. */
  close(): Promise<void>;
}

/** @throws TypeError for a definition that cannot be served; ConfigError for a wrong option or a port that is taken. */
export async function serve(options: ServeOptions): Promise<KitServer> {
  const { name, version = "0.0.0", stdio = false, health, logger = createLogger("info") } = options;
  const { host, port, maxBodySize, drain } = options;
  if (typeof name !== "string" || name === "") throw new TypeError("A server needs a `name`");
  // stdout now carries MCP, which a tool's `console.log` would corrupt.
  if (stdio) Object.assign(console, new Console(process.stderr));
  const settings = await loadSettings({
    servers: {},
    listen: { host, port, maxBodySize, drain },
    ledger: options.ledger ?? {},
  });
  for (const warning of settings.warnings) logger.warn({}, warning);

  const replica: Replica = {
    id: name,
    server: policyOf(name, { namespace: "" }),
    handle: (call) => local.handle(call),
  };
  let offers: Offers = options;
  let catalog = catalogOf(offers, replica);
  const clock = systemClock;
  const store = await openStore(stateOf(process.cwd(), options.state ?? defaultState(name)), clock);
  const runtime = { clock, logger, store };
  const local = new LocalServer(runtime);
  local.offer(offers);

  const ledger = new Ledger(runtime, settings.ledger, (_entry, call) => local.canReconcile(call));
  const watchers = new Watchers();
  const service: Service = {
    identity: { name, version },
    ledger: store.ledger.id,
    handle: createPipeline({
      runtime,
      catalog: () => catalog,
      ledger,
      onBreach: new Breaches(logger).add,
      end: local.handle,
    }),
    catalog: () => catalog,
    watch: (caller, notify) => watchers.add(caller, notify),
    configure() {},
  };
  const isReady = () => (async () => (await health?.()) !== false)().catch(() => false);
  const release = async () => {
    await local.close(settings.listen.drainMs);
    await ledger.close();
    await store.close();
  };
  const listener = await listen({ service, listen: settings.listen, clock, logger, isReady }, stdio).catch(
    async (error) => {
      await release();
      throw error;
    },
  );
  const close = closeOnSignals(listener, release);

  return {
    url: listener.url,
    update(changes) {
      const before = catalog.lists;
      catalog = catalogOf({ ...offers, ...changes }, replica);
      offers = { ...offers, ...changes };
      local.offer(offers);
      for (const method of new Set(changedLists(before, catalog.lists).map(changeNoticeOf)))
        watchers.tellAll({ method });
    },
    resourceUpdated: (uri) => local.resourceUpdated(uri),
    close,
  };
}

function catalogOf(offers: Offers, replica: Replica): Catalog {
  const listing = prepareListing(offeredBy(offers), replica.server);
  const [unusable] = listing.setAside;
  if (unusable) throw new TypeError(`The tool \`${unusable.tool}\` cannot be served: ${unusable.reason}`);
  const effects = new Map(offers.tools?.map(({ name, effect }) => [name, effect]));
  return buildCatalog([{ replica, listing }], { settingsOf: ({ name }) => ({ effect: effects.get(name) }) });
}

/** A client starts a stdio server in any folder, which is no place to leave files in. */
function defaultState(name: string): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const base = XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), ".local", "state");
  return join(base, "capmesh", `${plainAlias(name).slice(0, 64)}-${digest([name, process.cwd()]).slice(0, 12)}`);
}
