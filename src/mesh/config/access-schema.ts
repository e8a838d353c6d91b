import { hash } from "node:crypto";
import * as z from "zod";
import { mapValues } from "../../core/json.js";
import { isLoopback } from "../../core/loopback.js";
import type { AccessSettings, RoleSettings } from "../../core/settings.js";
import { duration, names, permission, rate, text } from "./fields.js";
import type { Problems } from "./problems.js";

const key = text
  .transform((value) => value.trim())
  .refine((value) => value !== "", "A key cannot be empty")
  .refine(
    (value) => !/^sha256:/i.test(value) || /^sha256:[0-9a-f]{64}$/i.test(value),
    "Expected sha256: and 64 hex digits",
  );

const rules = z.array(text, { error: 'Expected a list, such as ["files_*", "tag:read-only"]' });

export const callerSchema = z
  .strictObject({
    key: z
      .union([key, z.array(key)])
      .describe("Its API key, as it is or as sha256:HEX. A list lets one key replace another."),
    claims: z.record(z.string(), text).describe("What a token must claim in order to get these rules."),
    allow: rules.describe("What it may use: names, globs, tag:NAME, server:NAME or *."),
    deny: rules.describe("What it may not, whatever `allow` says."),
    approve: rules.describe("What it may use only with a person's approval."),
    permissions: z.array(permission).describe("What covers a capability's `requires`."),
    rate: rate.describe("Its calls, such as 100/s."),
  })
  .partial();

const trustedUrl = z.string().refine(
  (value) => {
    const url = URL.parse(value);
    return url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url.hostname));
  },
  { error: "Expected an https URL" },
);

export const oidcSchema = z.strictObject({
  issuer: trustedUrl.describe("Whose tokens are taken, exactly as their `iss` has it."),
  audience: z.string().min(1).describe("What their `aud` must name."),
  jwksUri: trustedUrl.optional().describe("The issuer's keys. Default: found through discovery."),
  resource: z
    .string()
    .refine(URL.canParse, "Expected a URL")
    .optional()
    .describe("The URL at which clients reach /mcp. Default: the audience, if that is a URL."),
  scopes: names
    .refine((all) => all.every((scope) => /^[!#-[\]-~]+$/.test(scope)), "A scope is ASCII, with no spaces or quotes")
    .optional()
    .describe("The scopes that clients are told to ask for."),
});

export const approvalsSchema = z
  .strictObject({
    ttl: duration.describe("How long a call waits for a decision, and a decision for the call. Default: 1h."),
  })
  .partial();

interface AccessEntries {
  readonly callers?: Record<string, z.output<typeof callerSchema>>;
  readonly oidc?: z.output<typeof oidcSchema>;
}

export function accessSettingsOf({ callers, oidc }: AccessEntries, problems: Problems): AccessSettings {
  const roles = callers && mapValues(callers, roleOf);
  const owners = new Map<string, string>();
  for (const [name, { keyHashes, claims }] of Object.entries(roles ?? {})) {
    if (claims && !oidc)
      problems.error(["callers", name, "claims"], "This needs `oidc`, with the issuer of the tokens");
    for (const keyHash of keyHashes) {
      const owner = owners.get(keyHash) ?? name;
      if (owner !== name)
        problems.error(["callers", name, "key"], `\`${owner}\` has the same key, so the two could not be told apart`);
      owners.set(keyHash, owner);
    }
  }
  if (oidc && !Object.values(roles ?? {}).some(({ claims }) => claims)) {
    problems.error(["oidc"], "No token would be taken: give an entry under `callers` the `claims` that lead to it");
  }
  return { callers: roles, oidc };
}

function roleOf({
  key = [],
  claims,
  allow = [],
  deny = [],
  approve = [],
  permissions = [],
  rate,
}: z.output<typeof callerSchema>): RoleSettings {
  const keyHashes = [key]
    .flat()
    .map((each) => (/^sha256:/i.test(each) ? each.slice("sha256:".length).toLowerCase() : hash("sha256", each)));
  return { keyHashes, claims, allow, deny, approve, permissions, rate };
}
