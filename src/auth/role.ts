import type { Provider, Target } from "../core/capability.js";
import type { Catalog } from "../core/catalog.js";
import type { RoleSettings } from "../core/settings.js";
import { fileShortfall } from "./file-resources.js";
import { type Permission, permissionOf } from "./permissions.js";
import { Rule } from "./rule.js";

/** What a role may do with one target. */
export interface Grant {
  /** With only the providers that the role may use. Absent if it may use none. */
  readonly target: Target | undefined;
  readonly needsApproval: boolean;
}

/** The rules of one entry under `callers`. What they do not allow is denied. */
export class Role {
  readonly settings: RoleSettings;
  readonly allow: readonly Rule[];
  readonly deny: readonly Rule[];
  readonly approve: readonly Rule[];
  readonly permissions: readonly Permission[];
  readonly #grants = new WeakMap<Target, Grant>();

  constructor(settings: RoleSettings) {
    this.settings = settings;
    this.allow = settings.allow.map((text) => new Rule(text));
    this.deny = settings.deny.map((text) => new Rule(text));
    this.approve = settings.approve.map((text) => new Rule(text));
    this.permissions = settings.permissions.map(permissionOf);
  }

  grant(target: Target): Grant {
    let grant = this.#grants.get(target);
    if (!grant) {
      grant = this.#decide(target);
      this.#grants.set(target, grant);
    }
    return grant;
  }

  /** The target as it is listed to this role, if it is. */
  usable(target: Target): Target | undefined {
    return this.grant(target).target;
  }

  /** Whether its permissions cover a resource that its rules allow. */
  mayRead(resource: Target, catalog: Catalog): boolean {
    return fileShortfall(resource, catalog, this.permissions) === undefined;
  }

  /** Whether it may be told why a name cannot be called now, such as that its server is down. */
  mayHearOf(name: string): boolean {
    return this.allow.some((rule) => rule.names(name)) && !this.deny.some((rule) => rule.names(name));
  }

  #decide(target: Target): Grant {
    const mayUse = (provider: Provider | undefined) =>
      this.allow.some((rule) => rule.allows(target, provider)) &&
      !this.deny.some((rule) => rule.restricts(target, provider));
    const offered = target.providers.length > 0 ? target.providers : [undefined];
    const usable = offered.filter(mayUse);
    const needsApproval = usable.some((provider) => this.approve.some((rule) => rule.restricts(target, provider)));
    if (usable.length === 0) return { target: undefined, needsApproval };
    return {
      target: usable.length === offered.length ? target : { ...target, providers: target.providers.filter(mayUse) },
      needsApproval,
    };
  }
}
