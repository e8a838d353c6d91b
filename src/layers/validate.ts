import type { Capability } from "../core/capability.js";
import type { Layer } from "../core/handler.js";
import { asObject, type JsonObject } from "../core/json.js";
import { fault, type Outcome, type Result } from "../core/outcome.js";
import { didYouMean } from "../core/wording.js";
import { type ArgumentPath, hasArgument } from "../schema/argument-paths.js";
import { checkArguments } from "../schema/arguments.js";
import { explain, fieldName } from "../schema/explain.js";
import { validatorOf } from "../schema/validator.js";

/** Is told when a result breaks its tool's output schema. */
export type BreachListener = (capability: Capability, provider: string | undefined, problem: string) => void;

/**
 * Holds arguments and results to the contract. A call with wrong arguments never leaves. A wrong result is delivered all
 * the same, since the tool has run, unless its server has `strictOutput`.
 */
export function validate(onBreach: BreachListener): Layer {
  const checkResult = (capability: Capability, outcome: Result): Outcome => {
    const problem = outputProblem(capability, outcome);
    if (problem === undefined) return outcome;
    const { attempts } = outcome;
    const id = attempts.at(-1)?.provider;
    const provider = capability.providers.find(({ replica }) => replica.id === id);
    // A fallback's result was held to its own contract.
    if (!provider && capability.settings?.fallback) return outcome;
    onBreach(capability, id, problem);
    if (!(provider ?? capability.providers[0])?.replica.server.strictOutput) return outcome;
    const message = `\`${capability.name}\` has run, but its result breaks its output schema. ${problem}`;
    return fault("contract_mismatch", message, { delivery: "answered", attempts });
  };

  return (inner) => (call) => {
    const { target } = call;
    if (call.method !== "tools/call" || target?.kind !== "tool") return inner(call);
    const removed = target.removedArguments.find((path) => hasArgument(call.arguments, path));
    if (removed) return Promise.resolve(argumentGone(target, removed));
    const args = checkArguments(target.inputSchema, withoutNullHeaders(call.arguments, target));
    if (typeof args === "string") {
      return Promise.resolve(fault("invalid_arguments", `Invalid arguments for \`${target.name}\`. ${args}`));
    }
    const pending = inner(args === call.arguments ? call : { ...call, arguments: args });
    if (!target.outputSchema) return pending;
    return pending.then((outcome) => (outcome.kind === "result" ? checkResult(target, outcome) : outcome));
  };
}

/** For an argument that goes in a header, the protocol has `null` mean that there is none, whatever the schema says. */
function withoutNullHeaders(args: Readonly<JsonObject>, { mirrored, inputSchema }: Capability): Readonly<JsonObject> {
  if (mirrored.length === 0) return args;
  const isNullHeader = (name: string) => args[name] === null && mirrored.some(({ path }) => path.join() === name);
  const isRefused = Object.keys(args).some(isNullHeader) && validatorOf(inputSchema).check(args);
  return isRefused ? Object.fromEntries(Object.entries(args).filter(([name]) => !isNullHeader(name))) : args;
}

function outputProblem({ outputSchema }: Capability, { result }: Result): string | undefined {
  if (!outputSchema || result.isError === true) return undefined;
  if (result.structuredContent === undefined) return "It has no structured content.";
  const errors = validatorOf(outputSchema).check(result.structuredContent);
  return errors && explain(errors);
}

function argumentGone({ name, inputSchema }: Capability, path: ArgumentPath): Outcome {
  const hint = path.length === 1 ? didYouMean(path[0] as string, Object.keys(asObject(inputSchema.properties))) : "";
  const message = `\`${name}\` no longer takes ${fieldName(path)}, and might ignore it, so the call was not sent.${hint}`;
  return fault("contract_changed", message);
}
