import type { Item, Replica } from "../core/capability.js";
import { asString, type JsonObject } from "../core/json.js";
import { type Fault, fault } from "../core/outcome.js";
import { excerpt } from "../core/wording.js";
import { uriMatcher } from "../wire/uri-template.js";
import type { Source } from "./source.js";

const QUALIFIED = /^capmesh:\/\/([^/]*)\/(.+)$/s;

/** Who offers something: the replicas, by namespace. */
type Owners = Map<string, Set<Replica>>;

/**
 * Routes resource URIs. A URI stays as its server gave it wherever that is unambiguous, since results and prompts cite
 * it. One that two namespaces claim is shown as `capmesh://<namespace>/<uri>`, a form that is always accepted.
 */
export class ResourceIndex {
  readonly resources: JsonObject[];
  readonly resourceTemplates: JsonObject[];
  readonly #listed = new Map<string, Owners>();
  readonly #templates = new Map<string, { matches: (uri: string) => unknown; owners: Owners }>();
  readonly #schemes = new Map<string, Owners>();
  readonly #all: Owners = new Map();

  constructor(sources: readonly Source[]) {
    for (const { replica, listing } of sources) {
      if (listing.hasResources) addOwner(this.#all, replica);
      for (const { uri } of listing.lists.resources) this.#claim(asString(uri), replica);
      for (const { uriTemplate } of listing.lists.resourceTemplates) {
        const template = asString(uriTemplate);
        const owners = this.#claim(template, replica);
        if (template !== undefined && owners) this.#templates.set(template, { matches: uriMatcher(template), owners });
      }
    }
    this.resources = this.#shown(sources, "resources", "uri");
    this.resourceTemplates = this.#shown(sources, "resourceTemplates", "uriTemplate");
  }

  resolve(uri: string): Item | Fault {
    const [, encodedNamespace, inner] = QUALIFIED.exec(uri) ?? [];
    const named = [...this.#all.keys()].find((namespace) => encodeNamespace(namespace) === encodedNamespace);
    if (named !== undefined && inner !== undefined) {
      const replicas = this.#claimantsOf(inner).get(named) ?? this.#all.get(named);
      return itemOf(uri, named, inner, replicas);
    }
    const [first, second, ...others] = this.#claimantsOf(uri);
    if (first && !second) return itemOf(uri, first[0], uri, first[1]);
    if (!first || !second) return fault("not_found", `There is no resource \`${excerpt(uri)}\`.`);
    const forms = [first, second, ...others].map(([namespace]) => qualified(namespace, excerpt(uri)));
    return fault("not_found", `Several servers may have \`${excerpt(uri)}\`. Ask for one of: ${forms.join(", ")}.`);
  }

  publicUri(namespace: string, uri: string): string {
    if (!this.#all.has(namespace)) return uri;
    const claimants = this.#claimantsOf(uri);
    if (claimants.size === 1 && claimants.has(namespace) && !QUALIFIED.test(uri)) return uri;
    // A link to the web that no server lists is for the client to fetch.
    return /^https?:/.test(uri) && this.#matching(uri)?.has(namespace) !== true ? uri : qualified(namespace, uri);
  }

  #claim(uri: string | undefined, replica: Replica): Owners | undefined {
    if (uri === undefined) return undefined;
    addOwner(this.#all, replica);
    addOwner(ownersAt(this.#schemes, schemeOf(uri)), replica);
    return addOwner(ownersAt(this.#listed, shapeOf(uri)), replica);
  }

  #matching(uri: string): Owners | undefined {
    const listed = this.#listed.get(shapeOf(uri));
    if (listed) return listed;
    const owners: Owners = new Map();
    for (const template of this.#templates.values()) {
      if (!template.matches(uri)) continue;
      for (const replicas of template.owners.values()) for (const replica of replicas) addOwner(owners, replica);
    }
    return owners.size > 0 ? owners : undefined;
  }

  /** Servers need not list all that they have, so an unlisted URI goes to whoever uses its scheme. */
  #claimantsOf(uri: string): Owners {
    return this.#matching(uri) ?? this.#schemes.get(schemeOf(uri)) ?? this.#all;
  }

  #shown(sources: readonly Source[], list: "resources" | "resourceTemplates", field: string): JsonObject[] {
    const shown = new Map<string, JsonObject>();
    for (const { replica, listing } of sources) {
      for (const entry of listing.lists[list]) {
        const own = asString(entry[field]);
        const uri = own && this.publicUri(replica.server.namespace, own);
        if (uri && !shown.has(uri)) shown.set(uri, { ...entry, [field]: uri });
      }
    }
    return [...shown.values()];
  }
}

function itemOf(name: string, namespace: string, uri: string, replicas: Iterable<Replica> = []): Item {
  const providers = [...replicas].map((replica) => ({ replica, name: uri }));
  return { kind: "resource", name, namespace, effect: "read", providers };
}

function ownersAt(map: Map<string, Owners>, key: string): Owners {
  const owners = map.get(key) ?? new Map();
  map.set(key, owners);
  return owners;
}

function addOwner(owners: Owners, replica: Replica): Owners {
  const { namespace } = replica.server;
  return owners.set(namespace, (owners.get(namespace) ?? new Set<Replica>()).add(replica));
}

/** Templates that differ only in the names of their variables claim the same URIs. */
function shapeOf(uri: string): string {
  return uri.replace(/\{([+#./]?)\w[^{}]*\}/g, "{$1}");
}

function schemeOf(uri: string): string {
  return uri.slice(0, uri.indexOf(":") + 1);
}

/** A URI's authority cannot be empty, so `~` stands for the empty namespace. */
function encodeNamespace(namespace: string): string {
  return encodeURIComponent(namespace) || "~";
}

function qualified(namespace: string, uri: string): string {
  return `capmesh://${encodeNamespace(namespace)}/${uri}`;
}
