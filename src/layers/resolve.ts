import type { Call } from "../core/call.js";
import type { Target } from "../core/capability.js";
import type { Catalog } from "../core/catalog.js";
import type { Handler, Layer } from "../core/handler.js";
import { asObject } from "../core/json.js";
import type { Outcome } from "../core/outcome.js";
import type { Service } from "../core/service.js";
import { withPublicUris } from "./public-uris.js";

/** Counts the calls into a namespace, so that a server which was replaced is closed only after them. */
export type Hold = (namespace: string) => { end(): void };

/** Reads the catalog once, to find what the call's name stands for, and to cite resources in its terms. */
export function resolve(catalogOf: Service["catalog"], hold?: Hold): Layer {
  const run = async (inner: Handler, call: Call, catalog: Catalog): Promise<Outcome> => {
    const target = catalog.resolve(kindOf(call), call.name);
    if (target.kind === "fault") return target;
    const held = hold?.(target.namespace);
    const cite = (uri: string) => catalog.publicUri(target.namespace, uri);
    try {
      const outcome = await inner({ ...call, target, notify: call.lifetime ? updatesAs(call, target) : call.notify });
      if (outcome.kind !== "result") return outcome;
      const result = withPublicUris(outcome.result, target, cite);
      return result === outcome.result ? outcome : { ...outcome, result };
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
    notify({ method, params: { ...params, uri: name + String(params?.uri).slice(own.length) } });
}
