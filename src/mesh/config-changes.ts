import type { Lock } from "../catalog/lock/lock.js";
import { digest } from "../core/digest.js";
import type { ServerSettings } from "../core/settings.js";
import type { Settings } from "./config/load.js";

/** A hash of each part of a config, by a name such as `servers.files`. The audit names parts, and never holds values. */
export type Parts = Readonly<Record<string, string>>;

export function partsOf(settings: Settings, servers: readonly ServerSettings[], lock: Lock | undefined): Parts {
  const { capabilities, access, audit, ledger, listen, approvalTtlMs } = settings;
  const section = (name: string, entries: Iterable<readonly [string, unknown]>) =>
    [...entries].map(([key, value]) => [`${name}.${key}`, value] as const);
  const parts = [
    ...section(
      "servers",
      servers.map((server) => [server.name, server]),
    ),
    ...section("capabilities", Object.entries(capabilities)),
    ...section("callers", Object.entries(access.callers ?? {})),
    ...Object.entries({ oidc: access.oidc, audit, ledger, listen, approvals: approvalTtlMs, lock: lock && [...lock] }),
  ];
  return Object.fromEntries(
    parts.filter(([, value]) => value !== undefined).map(([name, value]) => [name, digest(value)]),
  );
}

/** Nothing, if the two are the same. */
export function changesOf(before: Parts, after: Parts) {
  const added = Object.keys(after).filter((name) => before[name] === undefined);
  const removed = Object.keys(before).filter((name) => after[name] === undefined);
  const changed = Object.keys(after).filter((name) => before[name] !== undefined && before[name] !== after[name]);
  return added.length + removed.length + changed.length > 0 ? { added, removed, changed } : undefined;
}
