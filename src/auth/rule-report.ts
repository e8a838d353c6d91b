import type { Capability, Target } from "../core/capability.js";
import { isGlob } from "../core/globs.js";
import { didYouMean } from "../core/wording.js";
import type { Policy } from "./policy.js";
import { Rule } from "./rule.js";

export interface RuleContext {
  readonly capabilities: readonly Capability[];
  readonly servers: readonly string[];
  /** The keys under `capabilities` in the config. */
  readonly settingsKeys: readonly string[];
}

/** Rules that do not do what they seem to. A misspelt `deny` or `requires` would otherwise protect nothing, in silence. */
export function doubtfulRules(policy: Policy, context: RuleContext): string[] {
  const ofRoles = [...policy.roles].flatMap(([name, role]) =>
    (["allow", "deny", "approve"] as const).flatMap((list) =>
      role[list].flatMap((rule) =>
        doubtOf(rule, list === "allow", context).map((doubt) => `callers.${name}.${list}: \`${rule.text}\` ${doubt}`),
      ),
    ),
  );
  const ofSettings = context.settingsKeys.flatMap((key) =>
    doubtOf(new Rule(key), false, context).map((doubt) => `capabilities: \`${key}\` ${doubt}`),
  );
  return [...ofRoles, ...ofSettings];
}

function doubtOf(rule: Rule, isAllowing: boolean, { capabilities, servers }: RuleContext): string[] {
  if (rule.kind === "all") return [];
  if (rule.kind === "server") {
    const isKnown = isGlob(rule.text) || servers.includes(rule.text.slice("server:".length));
    return isKnown
      ? []
      : [
          `names no server.${didYouMean(
            rule.text,
            servers.map((name) => `server:${name}`),
          )}`,
        ];
  }
  const matching = (test: Rule["allows"]) =>
    capabilities.filter((capability: Target) =>
      capability.providers.some((provider) => test.call(rule, capability, provider)),
    );
  const touched = matching(rule.restricts);
  if (touched.length === 0)
    return [
      `matches no capability.${didYouMean(
        rule.text,
        capabilities.map(({ name }) => name),
      )}`,
    ];
  if (rule.kind === "tag") {
    const unpinned = isAllowing ? touched.length - matching(rule.allows).length : 0;
    return unpinned > 0
      ? [`does not allow ${unpinned} of its tools, whose servers gave themselves the tag. Run \`capmesh lock\`.`]
      : [];
  }
  const namespaces = [...new Set(touched.map(({ namespace }) => `\`${namespace}\``))];
  // A glob such as `*_delete` is meant to reach everywhere.
  const isAimed = touched.some(({ namespace }) => namespace !== "" && rule.text.startsWith(`${namespace}_`));
  return namespaces.length > 1 && isAimed
    ? [`reaches into the namespaces ${namespaces.join(" and ")}. \`server:NAME\` matches one server.`]
    : [];
}
