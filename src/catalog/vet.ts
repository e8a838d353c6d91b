// A call was checked against a contract. This keeps it from being sent once the server has another.
import { isDeepStrictEqual } from "node:util";
import type { Call } from "../core/call.js";
import { asArray } from "../core/json.js";
import { type Fault, fault } from "../core/outcome.js";
import type { Discovery } from "./discovery.js";

/** Gives nothing, at no cost, while the listing that the call came from is beyond doubt. */
export function vet(call: Call, discovery: Discovery): Promise<Fault | undefined> | undefined {
  const { doubt } = discovery;
  if (doubt === "changed" || (doubt === "unseen" && couldMisfire(call))) {
    return discovery.verify().then(() => unverified(call, discovery.cause) ?? outdated(call, discovery));
  }
  // The call may have waited in a queue while a newer listing came.
  const cause = outdated(call, discovery);
  return cause && Promise.resolve(cause);
}

/** A server refuses a call that lacks a renamed argument which it requires. One that is optional it silently drops. */
function couldMisfire({ target, provider, arguments: args }: Call): boolean {
  if (target?.effect === "read") return false;
  const required = asArray(provider?.contract?.inputSchema.required);
  return Object.entries(args).some(([name, value]) => !required.includes(name) || holdsObject(value));
}

function holdsObject(value: unknown): boolean {
  return Array.isArray(value) ? value.some(holdsObject) : typeof value === "object" && value !== null;
}

/** A read can do no harm, so it goes even where the server cannot be listed. */
function unverified({ target }: Call, cause: Fault | undefined): Fault | undefined {
  if (!cause || target?.effect === "read") return undefined;
  const { message, step, detail, status, retryAfterMs } = cause;
  return fault("unavailable", message, { step, detail, status, retryAfterMs });
}

function outdated({ name, provider }: Call, { listing, definitions }: Discovery): Fault | undefined {
  const checked = provider?.contract?.definition;
  const current = definitions.get(name);
  if (checked === current || !checked || !listing || isDeepStrictEqual(checked, current)) return undefined;
  const message = `The server has ${current ? "changed" : "withdrawn"} its tool \`${name}\`, so the call was not sent.`;
  return fault("contract_changed", message, { isOutdated: true });
}
