import { ExactNumber, parseJson, stringifyJson } from "../core/exact-json.js";
import type { Layer } from "../core/handler.js";
import { isObject, type JsonObject, mapValues } from "../core/json.js";
import type { NormalizeSettings } from "../core/settings.js";

/** Makes providers that differ in small ways give the same result, for a capability that has `normalize`. */
export const normalize: Layer = (inner) => (call) => {
  const settings = call.target?.settings?.normalize;
  if (!settings) return inner(call);
  return inner(call).then((outcome) => {
    if (outcome.kind !== "result") return outcome;
    const { result } = outcome;
    if (call.method === "tools/call") return { ...outcome, result: normalized(result, settings) };
    // A finished task holds the tool's result.
    return isObject(result.result)
      ? { ...outcome, result: { ...result, result: normalized(result.result, settings) } }
      : outcome;
  });
};

function normalized(result: Readonly<JsonObject>, settings: NormalizeSettings): Readonly<JsonObject> {
  if (result.isError === true) return result;
  const { content, structuredContent } = result;
  return {
    ...result,
    ...(Array.isArray(content) && { content: content.map((block) => normalizedBlock(block, settings)) }),
    ...(structuredContent !== undefined && { structuredContent: normalizedValue(structuredContent, settings) }),
  };
}

function normalizedBlock(block: unknown, settings: NormalizeSettings): unknown {
  if (!isObject(block)) return block;
  if (isObject(block.resource)) return { ...block, resource: normalizedBlock(block.resource, settings) };
  return typeof block.text === "string" ? { ...block, text: normalizedJsonOrText(block.text, settings) } : block;
}

/** Text that is JSON is treated as its value, so that it goes on saying what the structured content says. */
function normalizedJsonOrText(text: string, settings: NormalizeSettings): string {
  try {
    if (/^\s*[[{]/.test(text)) return stringifyJson(normalizedValue(parseJson(text), settings));
  } catch {
    // It only began like JSON.
  }
  return normalizedText(text, settings);
}

function normalizedValue(value: unknown, settings: NormalizeSettings): unknown {
  const { decimals } = settings;
  if (typeof value === "string") return normalizedText(value, settings);
  // Adding 0 turns -0 into 0.
  if (decimals !== undefined && isRoundable(value)) return Number(Number(value).toFixed(decimals)) + 0;
  if (Array.isArray(value)) return value.map((item) => normalizedValue(item, settings));
  const isPlain = isObject(value) && Object.getPrototypeOf(value) === Object.prototype;
  return isPlain ? mapValues(value, (item) => normalizedValue(item, settings)) : value;
}

/** A number that is too large to pass through a double keeps its digits. */
function isRoundable(value: unknown): boolean {
  return typeof value === "number" || (value instanceof ExactNumber && Math.abs(Number(value)) < 2 ** 32);
}

function normalizedText(text: string, { lineEnds, spaces, unicode }: NormalizeSettings): string {
  const inForm = unicode ? text.normalize(unicode) : text;
  const withEnds = lineEnds ? inForm.replace(/\r\n?/g, "\n") : inForm;
  return spaces ? withEnds.replace(/[\t\p{Zs}]+/gu, " ").replace(/^ | $/gm, "") : withEnds;
}
