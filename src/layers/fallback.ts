import { asFirstRound, type Call, isLaterRound, isTaskMethod, isWrite } from "../core/call.js";
import type { Claim } from "../core/claim.js";
import type { Clock } from "../core/clock.js";
import type { Handler, Layer } from "../core/handler.js";
import { asArray, asObject, asString, type JsonObject } from "../core/json.js";
import { isOutage, type Outcome } from "../core/outcome.js";
import type { FallbackSettings } from "../core/settings.js";
import { ERROR_CODE_KEY } from "../wire/mcp/protocol.js";

/** Begins a fallback's `requestState` or task id, so that the next round finds its way there too. */
const MARK = "capmesh-fallback:";
/** Differs from every ledger and from none, so that the router always tells the claim before a fallback leaves. */
const NO_SERVERS_LEDGER = "fallback";

/** Calls another capability when no provider is left, or after a tool error that is known to leave no effect. */
export function fallback(reenter: Handler, clock: Clock): Layer {
  const callInstead = async (call: Call, settings: FallbackSettings): Promise<Outcome> => {
    const { claim, standsInFor = [], target } = call;
    return marked(
      await reenter({
        ...call,
        name: settings.to,
        arguments: renamed(call.arguments, settings.input),
        paramHeaders: undefined,
        target: undefined,
        standsInFor: [...standsInFor, target?.name ?? call.name],
        claim: claim && unsettleable(claim),
      }),
    );
  };

  const callWithFallback = async (inner: Handler, call: Call, settings: FallbackSettings): Promise<Outcome> => {
    const first = await inner(call);
    const isLoop = call.standsInFor?.includes(call.target?.name ?? "") === true;
    const isOver = call.cancellation.cancelled || clock.elapsed() >= call.deadlineAt;
    if (isLoop || isOver || !mayFallBack(first, call, settings)) return first;
    const second = await callInstead(asFirstRound(call), settings);
    const attempts = [...first.attempts, ...second.attempts];
    if (second.kind !== "fault" || first.kind !== "fault" || !isOutage(first)) return { ...second, attempts };
    const message = `${first.message} Its fallback failed too. ${second.message}`;
    const code = second.code === "not_found" ? first.code : second.code;
    return {
      ...second,
      code,
      message,
      attempts,
      delivery: second.delivery === "unsent" ? first.delivery : second.delivery,
    };
  };

  return (inner) => (call) => {
    const settings = call.target?.settings?.fallback;
    if (!settings) return inner(call);
    const field = isTaskMethod(call.method) ? "taskId" : "requestState";
    const carried = asString(call.params[field]);
    if (carried?.startsWith(MARK)) {
      return callInstead(
        { ...call, params: { ...call.params, [field]: carried.slice(MARK.length) || undefined } },
        settings,
      );
    }
    return call.method === "tools/call" ? callWithFallback(inner, call, settings) : inner(call);
  };
}

function mayFallBack(outcome: Outcome, call: Call, { on = [] }: FallbackSettings): boolean {
  if (outcome.kind === "fault" && isOutage(outcome)) {
    const mayHaveBegun = outcome.delivery !== "unsent" || isLaterRound(call) || call.claim?.isRepeat;
    return !(isWrite(call) && mayHaveBegun);
  }
  // The error that a repeat fetches is the first try's, after which the fallback may have run already.
  const isInDoubt =
    call.claim?.isRepeat || (outcome.kind === "fault" && outcome.delivery === "unknown" && isWrite(call));
  const error = isInDoubt ? undefined : toolErrorOf(outcome);
  return (
    error !== undefined &&
    on.some((name) => (typeof name === "number" ? name === error.code : error.text.includes(name)))
  );
}

function toolErrorOf(outcome: Outcome): { code: unknown; text: string } | undefined {
  if (outcome.kind === "fault") return outcome.error && { code: outcome.error.code, text: outcome.error.message };
  if (outcome.kind !== "result" || outcome.result.isError !== true) return undefined;
  const text = asArray(outcome.result.content).map((block) => asString(asObject(block).text));
  return { code: asObject(outcome.result._meta)[ERROR_CODE_KEY], text: text.join("\n") };
}

/** Arguments that the map does not mention keep their names: dropping one, such as `dryRun`, could change the effect. */
function renamed(args: Readonly<JsonObject>, input: FallbackSettings["input"]): Readonly<JsonObject> {
  if (!input) return args;
  const sources = Object.values(input);
  const moved = Object.entries(input).filter(([, from]) => Object.hasOwn(args, from));
  return Object.fromEntries([
    ...Object.entries(args).filter(([name]) => !sources.includes(name)),
    ...moved.map(([name, from]) => [name, args[from]]),
  ]);
}

/**
 * A later repeat asks the first capability, whose servers know nothing of what the fallback did. So the entry is told
 * that the write went to no ledger at all, and only a person can settle it.
 */
function unsettleable(claim: Claim): Claim {
  const { key, upstreamKey, isKeyChosen, isRepeat } = claim;
  const moveTo = async () => claim.ledger === undefined || claim.moveTo(undefined);
  return { key, upstreamKey: `${upstreamKey}-fallback`, isKeyChosen, isRepeat, ledger: NO_SERVERS_LEDGER, moveTo };
}

function marked(outcome: Outcome): Outcome {
  if (outcome.kind === "input") return { ...outcome, state: MARK + (outcome.state ?? "") };
  return outcome.kind === "task"
    ? { ...outcome, task: { ...outcome.task, taskId: MARK + outcome.task.taskId } }
    : outcome;
}
