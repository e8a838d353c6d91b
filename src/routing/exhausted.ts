import type { Call } from "../core/call.js";
import { type Attempt, type Fault, fault } from "../core/outcome.js";
import type { Failure } from "./resend.js";

export function attemptOf({ provider, cause }: Failure): Attempt {
  return { provider: provider.replica.id, delivery: cause.delivery, cause: cause.message };
}

export function deliveryOf(failures: readonly Failure[]): "unknown" | "unsent" {
  return failures.some(({ cause }) => cause.delivery === "unknown") ? "unknown" : "unsent";
}

/** The one fault for a call that has no attempt left. It lists them all. */
export function exhausted(call: Call, failures: readonly Failure[], whyNone: Fault | undefined): Fault {
  const name = call.target?.name ?? call.name;
  const last = failures.at(-1)?.cause ?? whyNone;
  if (!last) {
    const reason =
      call.pin === undefined ? "No server that could take it is up." : `\`${call.pin}\`, which began it, is gone.`;
    return fault("unavailable", `\`${name}\` is unavailable. ${reason}`);
  }
  const isUnanimous = failures.every(({ cause }) => cause.code === last.code);
  const keepsCode = isUnanimous && (last.code === "timeout" || last.isRelayed || last.isOutdated);
  const code = whyNone?.code ?? (keepsCode ? last.code : "unavailable");
  const attempts = failures.map(attemptOf);
  const list = attempts.map(
    ({ provider, delivery, cause }, index) => `${index + 1}. ${provider} (${delivery}): ${cause}`,
  );
  const headline = `\`${name}\` ${code === "timeout" ? "timed out" : "is unavailable"}.`;
  return fault(code, [headline, ...list, whyNone?.message].filter(Boolean).join(" "), {
    delivery: deliveryOf(failures),
    attempts,
    detail: failures.findLast(({ cause }) => cause.detail)?.cause.detail,
    step: last.step,
    retryAfterMs: last.retryAfterMs,
    isOutdated: failures.some(({ cause }) => cause.isOutdated),
  });
}
