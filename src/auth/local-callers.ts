import { type Caller, LOCAL } from "../core/caller.js";
import { ConfigError } from "../core/errors.js";
import { type Gate, Refusal } from "../core/gate.js";
import { didYouMean } from "../core/wording.js";
import type { Policy } from "./policy.js";

/** @throws ConfigError if there is no such caller. */
export function callerNamed(name: string, { roles }: Policy): Caller {
  if (roles.has(name)) return { id: name, role: name };
  throw new ConfigError(`There is no caller \`${name}\`.${didYouMean(name, roles.keys())}`);
}

/** stdio has no headers, so its one client gives its key in the environment. */
export function authorizationOnStdio(): string | undefined {
  const key = process.env.CAPMESH_KEY?.trim();
  return key ? `Bearer ${key}` : undefined;
}

/** @throws ConfigError where callers exist and the client is none of them. */
export async function callerOnStdio(gate: Gate, policy: Policy): Promise<Caller> {
  const authorization = authorizationOnStdio();
  if (gate.isOpen || (!authorization && policy.roles.has(LOCAL.id))) return LOCAL;
  if (!authorization)
    throw new ConfigError(
      "Callers are configured, so the client on stdio has to be one of them. Set CAPMESH_KEY to its key.",
    );
  const caller = await gate.admit(authorization, { transport: "pipe" });
  if (caller instanceof Refusal) throw new ConfigError(`CAPMESH_KEY is refused. ${caller.message}.`);
  return caller;
}
