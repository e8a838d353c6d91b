import { type Caller, LOCAL } from "../core/caller.js";
import type { AccessSettings } from "../core/settings.js";
import { Role } from "./role.js";

const NOBODY = new Role({
  keyHashes: [],
  claims: undefined,
  allow: [],
  deny: [],
  approve: [],
  permissions: [],
  rate: undefined,
});

/** Who holds which rules. It is replaced whole when the config changes. */
export class Policy {
  readonly settings: AccessSettings;
  readonly roles: ReadonlyMap<string, Role>;

  constructor(settings: AccessSettings) {
    this.settings = settings;
    this.roles = new Map(Object.entries(settings.callers ?? {}).map(([name, role]) => [name, new Role(role)]));
  }

  get isOpen(): boolean {
    return this.settings.callers === undefined;
  }

  /** Nothing for a caller who holds everything: the operator, and anyone where no callers are configured. */
  roleOf({ id, role }: Caller): Role | undefined {
    if (role !== undefined) return this.roles.get(role) ?? NOBODY;
    if (id === LOCAL.id) return this.roles.get(id);
    // Never by the id alone, which in the library may be a name that a user chose.
    return this.isOpen ? undefined : NOBODY;
  }
}
