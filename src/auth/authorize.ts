import { type Call, isLaterRound, isTaskMethod } from "../core/call.js";
import type { Caller } from "../core/caller.js";
import type { Target } from "../core/capability.js";
import type { Catalog } from "../core/catalog.js";
import type { Clock } from "../core/clock.js";
import type { Layer } from "../core/handler.js";
import type { Notify } from "../core/messages.js";
import { type Fault, fault } from "../core/outcome.js";
import { excerpt } from "../core/wording.js";
import { fileShortfall } from "./file-resources.js";
import { shortfall } from "./permissions.js";
import type { Policy } from "./policy.js";
import { Rates } from "./rates.js";
import type { Role } from "./role.js";

export interface AuthorizeOptions {
  policy(): Policy;
  wholeCatalog(caller: Caller): Catalog;
  readonly clock: Clock;
}

/** Lets through only what the caller's rules allow, its permissions cover, and the rates have room for. */
export function authorize({ policy, wholeCatalog, clock }: AuthorizeOptions): Layer {
  const [callerRates, capabilityRates] = [new Rates(), new Rates()];

  const lackingPermission = (call: Call, target: Target, { permissions }: Role): string | undefined => {
    if (call.method === "tools/call" && target.kind === "tool") {
      for (const template of target.requires) {
        const lack = shortfall(template, call.arguments, permissions);
        if (lack) return lack;
      }
    }
    const isRead = call.method.startsWith("resources/");
    return isRead ? fileShortfall(target, wholeCatalog(call.caller), permissions) : undefined;
  };

  const overRate = (call: Call, target: Target, role: Role | undefined): Fault | undefined => {
    // A fallback is the same call to its caller, and so are its later rounds and the polls of its task.
    const own = call.standsInFor ? undefined : role?.settings.rate;
    const shared = target.settings?.rate;
    if ((!own && !shared) || isTaskMethod(call.method) || isLaterRound(call)) return undefined;
    const now = clock.elapsed();
    const ownWaitMs = own ? callerRates.waitMs(call.caller.id, own, now) : 0;
    const retryAfterMs = Math.ceil(Math.max(ownWaitMs, shared ? capabilityRates.waitMs(target.name, shared, now) : 0));
    if (retryAfterMs > 0) {
      const whose = ownWaitMs > 0 ? "The caller's rate" : `The rate of \`${target.name}\``;
      return fault("rate_limited", `${whose} is used up. Try again in ${retryAfterMs / 1000} s.`, { retryAfterMs });
    }
    if (own) callerRates.take(call.caller.id, own, now);
    if (shared) capabilityRates.take(target.name, shared, now);
    return undefined;
  };

  /** A subscription outlasts the rules that let it in, so each update is judged by the rules of its moment. */
  const whileAllowed = (call: Call, resolved: Target): Notify => {
    return (update) => {
      const role = policy().roleOf(call.caller);
      if (!role || (role.grant(resolved).target && !lackingPermission(call, resolved, role))) call.notify(update);
    };
  };

  return (inner) => (call) => {
    const resolved = call.target as Target;
    const role = policy().roleOf(call.caller);
    const target = role ? role.grant(resolved).target : resolved;
    if (!target) return Promise.resolve(denied(call, "may not use it"));
    const lack = role && lackingPermission(call, target, role);
    const refusal = lack ? denied(call, `lacks a permission for it: it needs ${lack}`) : overRate(call, target, role);
    if (refusal) return Promise.resolve(refusal);
    if (call.lifetime) return inner({ ...call, target, notify: whileAllowed(call, target) });
    return inner(target === resolved ? call : { ...call, target });
  };
}

function denied({ name, caller }: Call, why: string): Fault {
  return fault("denied", `\`${excerpt(name)}\` is denied. The caller \`${excerpt(caller.id)}\` ${why}.`);
}
