import type { Call } from "../core/call.js";
import type { Target } from "../core/capability.js";
import type { Catalog } from "../core/catalog.js";
import type { Clock } from "../core/clock.js";
import type { Handler, Layer } from "../core/handler.js";
import { asObject, asString } from "../core/json.js";
import type { Outcome } from "../core/outcome.js";
import type { Service } from "../core/service.js";
import { withPublicUris } from "./public-uris.js";

/** Counts the calls into a namespace, so that a server which was replaced is closed only after them. */
export type Hold = (namespace: string) => { end(): void };

/** Reads the catalog, to find what the call's name stands for, and to cite resources in its terms. */
export function resolve(catalogOf: Service["catalog"], clock: Clock, hold?: Hold): Layer {
  const run = async (inner: Handler, call: Call, catalog: Catalog, isAgain = false): Promise<Outcome> => {
    const target = catalog.resolve(kindOf(call), call.name);
    if (target.kind === "fault") return target;
    const deadlineMs = target.settings?.deadlineMs ?? target.providers[0]?.replica.server.deadlineMs;
    const deadlineAt =
      deadlineMs === undefined ? call.deadlineAt : Math.min(call.deadlineAt, clock.elapsed() + deadlineMs);
    const held = hold?.(target.namespace);
    try {
      const outcome = await inner({
        ...call,
        target,
        deadlineAt,
        notify: call.lifetime ? updatesAs(call, target) : call.notify,
      });
      if (outcome.kind === "result") {
        const result = withPublicUris(outcome.result, target, (uri) => catalog.publicUri(target.namespace, uri));
        return result === outcome.result ? outcome : { ...outcome, result };
      }
      // The server turned out to have changed, and nothing was sent: the call is judged anew, by the new contract.
      const isOutdated = outcome.kind === "fault" && outcome.isOutdated && outcome.delivery === "unsent";
      return isOutdated && !isAgain
        ? await run(inner, { ...call, deadlineAt }, await catalogOf(call.caller), true)
        : outcome;
    } finally {
      held?.end();
    }
  };
  return (inner) => (call) => {
    const catalog = catalogOf(call.caller);
    return catalog instanceof Promise ? catalog.then((ready) => run(inner, call, ready)) : run(inner, call, catalog);
  };
}

function kindOf({ method, params }: Call): Target["kind"] {
  if (method === "tools/call" || method.startsWith("tasks/")) return "tool";
  if (method === "completion/complete") return asObject(params.ref).type === "ref/prompt" ? "prompt" : "resource";
  return method === "prompts/get" ? "prompt" : "resource";
}

/** An update names the resource in the form in which the client subscribed to it. */
function updatesAs({ name, notify }: Call, target: Target): Call["notify"] {
  const own = target.providers[0]?.name ?? name;
  return ({ method, params }) =>
    notify({ method, params: { ...params, uri: name + (asString(params?.uri) ?? own).slice(own.length) } });
}
