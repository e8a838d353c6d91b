import type { Capability, Provider, Target } from "../core/capability.js";
import { nameMatcher } from "../core/globs.js";
import { asObject } from "../core/json.js";

/** One entry of `allow`, `deny` or `approve`: `*`, `server:NAME`, `tag:NAME`, or a capability's name or glob. */
export class Rule {
  readonly text: string;
  readonly kind: "all" | "server" | "tag" | "name";
  readonly #matches: (name: string) => boolean;

  constructor(text: string) {
    const [, prefix, pattern = text] = /^(server|tag):(.+)$/s.exec(text) ?? [];
    this.text = text;
    this.kind = text === "*" ? "all" : ((prefix as "server" | "tag" | undefined) ?? "name");
    this.#matches = nameMatcher([pattern]);
  }

  /** Whether it allows the target at this provider. What a server says of itself counts only once it is pinned. */
  allows(target: Target, provider: Provider | undefined): boolean {
    if (this.kind !== "name" && this.kind !== "tag") return this.#coversServer(provider);
    if (target.kind !== "tool") return false;
    return (this.kind === "name" ? [target.name, target.alias] : trustedTagsOf(target, provider)).some(this.#matches);
  }

  /** Whether it denies the target at this provider, or puts it under approval. Here any sign is enough. */
  restricts(target: Target, provider: Provider | undefined): boolean {
    if (this.kind !== "name" && this.kind !== "tag") return this.#coversServer(provider);
    if (target.kind !== "tool") return false;
    return (this.kind === "name" ? spellingsOf(target) : allTagsOf(target)).some(this.#matches);
  }

  /** For a name that stands for nothing at the moment: whether the rule would plainly have covered it. */
  names(name: string): boolean {
    if (this.kind === "server") return name.startsWith(`${this.text.slice("server:".length)}_`);
    return this.kind === "all" || (this.kind === "name" && this.#matches(name));
  }

  #coversServer(provider: Provider | undefined): boolean {
    return this.kind === "all" || (provider !== undefined && this.#matches(provider.replica.server.name));
  }
}

/** A server could otherwise slip a tool out from under a rule, by offering another whose name contests it. */
function spellingsOf({ name, alias }: Capability): string[] {
  return [name, alias].flatMap((spelling) => [spelling, spelling.replace(/_[0-9a-f]{8}$/, "")]);
}

function allTagsOf({ tags, effect, providers }: Capability): string[] {
  const isDangerous = providers.some(
    ({ contract }) => asObject(contract?.definition.annotations).destructiveHint === true,
  );
  return [...tags, ...(effect === "read" ? ["read-only"] : isDangerous ? ["dangerous"] : [])];
}

function trustedTagsOf(capability: Capability, provider: Provider | undefined): string[] {
  const { settings, isPinned, effect } = capability;
  const server = provider?.replica.server;
  const isEffectVouched = isPinned || settings?.effect !== undefined || server?.effect !== undefined;
  return [
    ...(settings?.tags ?? []),
    ...(server?.tags ?? []),
    ...(isPinned ? (provider?.contract?.tags ?? []) : []),
    ...(effect === "read" && isEffectVouched ? ["read-only"] : []),
  ];
}
