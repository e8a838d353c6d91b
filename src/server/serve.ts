import { Console } from "node:console";
import { homedir } from "node:os";
import { join } from "node:path";
import { doubtfulRules } from "../auth/rule-report.js";
import { buildCatalog } from "../catalog/build-catalog.js";
import { settingsLookup } from "../catalog/capabilities.js";
import { changedLists, prepareListing } from "../catalog/listing.js";
import { plainAlias } from "../catalog/names.js";
import type { Caller } from "../core/caller.js";
import type { Replica } from "../core/capability.js";
import { type Catalog, changeNoticeOf } from "../core/catalog.js";
import { systemClock } from "../core/clock.js";
import { digest } from "../core/digest.js";
import type { Logger } from "../core/logger.js";
import type { Service } from "../core/service.js";
import { Watchers } from "../core/watchers.js";
import { closeOnSignals } from "../listener/signals.js";
import { Breaches } from "../mesh/breaches.js";
import { loadSettings, type Settings } from "../mesh/config/load.js";
import type { Config } from "../mesh/config/schema.js";
import { policyOf } from "../mesh/config/server-settings.js";
import { Controls } from "../mesh/controls.js";
import { listen } from "../mesh/listen.js";
import { createLogger } from "../mesh/logger.js";
import { createPipeline } from "../mesh/pipeline.js";
import type { ReviewDesk } from "../mesh/review-desk.js";
import { activeCalls } from "../mesh/status-metrics.js";
import { openStore } from "../store/open-store.js";
import { openSpans } from "../telemetry/open-spans.js";
import { type Offers, offeredBy } from "./lists.js";
import { LocalServer } from "./local-server.js";

export type { Offers };

type Sections = Pick<Config, "callers" | "oidc" | "approvals" | "audit" | "ledger" | "capabilities">;

export interface ServeOptions extends Offers, Sections, NonNullable<Config["listen"]> {
  readonly name: string;
  readonly version?: string;
  /** Serve the client that started this process, in place of HTTP. */
  readonly stdio?: boolean;
  /** A folder, or `memory`. Default: a folder in the user's state directory. */
  readonly state?: string;
  /** Whether the server can do its work, for `/readyz`. It cannot if this returns false or throws. */
  readonly health?: () => unknown;
  readonly logger?: Logger;
}

export interface KitServer {
  /** Where MCP is served, unless that is on stdio. */
  readonly url: string | undefined;
  /** The calls that need approval, and the writes whose outcome is unknown. */
  readonly review: ReviewDesk;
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
  if (typeof name !== "string" || name === "") throw new TypeError("A server needs a `name`");
  // stdout now carries MCP, which a tool's `console.log` would corrupt.
  if (stdio) Object.assign(console, new Console(process.stderr));
  const settings = await loadSettings(configOf(options));
  for (const warning of settings.warnings) logger.warn({}, warning);

  const replica: Replica = {
    id: name,
    server: policyOf(name, { namespace: "" }),
    handle: (call) => local.handle(call),
  };
  let offers: Offers = options;
  let catalog = catalogOf(offers, replica, settings);
  const clock = systemClock;
  const store = await openStore(settings.state, clock);
  const runtime = { clock, logger, store };
  const local = new LocalServer(runtime);
  local.offer(offers);

  const spans = await openSpans(name, logger);
  const controls = new Controls(runtime, settings, { spans, canSettle: (_entry, call) => local.canReconcile(call) });
  const known = {
    capabilities: catalog.capabilities,
    servers: [name],
    settingsKeys: Object.keys(settings.capabilities),
  };
  for (const doubt of doubtfulRules(controls.policy, known)) logger.warn({}, doubt);
  const visible = (caller: Caller) => controls.visible(catalog, caller);
  const watchers = new Watchers();
  const service: Service = {
    identity: { name, version },
    ledger: store.ledger.id,
    gate: controls.gate,
    handle: createPipeline({
      runtime,
      controls,
      catalog: visible,
      wholeCatalog: () => catalog,
      onBreach: new Breaches(logger).add,
      end: local.handle,
    }),
    catalog: visible,
    watch: (caller, notify) => watchers.add(caller, notify),
    configure() {},
  };
  const isReady = () => (async () => (await health?.()) !== false)().catch(() => false);
  const metrics = () =>
    controls.metrics([activeCalls([{ labels: { server: name, provider: name }, value: local.running }])]);
  const release = async () => {
    await local.close(settings.listen.drainMs);
    await controls.close();
    await store.close();
  };
  const listener = await listen({
    service,
    controls,
    listen: settings.listen,
    clock,
    logger,
    stdio,
    isReady,
    metrics,
  }).catch(async (error) => {
    await release();
    throw error;
  });
  const close = closeOnSignals(listener, release);

  return {
    url: listener.url,
    review: controls.review,
    update(changes) {
      const before = catalog.lists;
      catalog = catalogOf({ ...offers, ...changes }, replica, settings);
      offers = { ...offers, ...changes };
      local.offer(offers);
      for (const method of new Set(changedLists(before, catalog.lists).map(changeNoticeOf)))
        watchers.tellAll({ method });
    },
    resourceUpdated: (uri) => local.resourceUpdated(uri),
    close,
  };
}

/** The options that are the config's, so that they are read by the same rules. */
function configOf(options: ServeOptions): Config {
  const { host, port, allowedHosts, allowedOrigins, maxBodySize, drain, state = defaultState(options.name) } = options;
  const { callers, oidc, approvals, audit, ledger, capabilities } = options;
  const listen = { host, port, allowedHosts, allowedOrigins, maxBodySize, drain };
  return { servers: {}, listen, state, callers, oidc, approvals, audit, ledger, capabilities };
}

function catalogOf(offers: Offers, replica: Replica, { capabilities }: Settings): Catalog {
  const listing = prepareListing(offeredBy(offers), replica.server);
  const [unusable] = listing.setAside;
  if (unusable) throw new TypeError(`The tool \`${unusable.tool}\` cannot be served: ${unusable.reason}`);
  // What the author wrote counts as the operator's word, as if it stood in a config.
  const written = new Map(offers.tools?.map(({ name, effect, tags }) => [name, { effect, tags }]));
  const configured = settingsLookup(capabilities);
  return buildCatalog([{ replica, listing }], {
    settingsOf: (named) => ({ ...written.get(named.name), ...configured(named) }),
  });
}

/** A client starts a stdio server in any folder, which is no place to leave files in. */
function defaultState(name: string): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  const base = XDG_STATE_HOME || LOCALAPPDATA || join(homedir(), ".local", "state");
  return join(base, "capmesh", `${plainAlias(name).slice(0, 64)}-${digest([name, process.cwd()]).slice(0, 12)}`);
}
