import { parseJson, stringifyJson } from "../core/exact-json.js";
import type { Layer } from "../core/handler.js";
import { asArray, isObject, type JsonObject, mapValues } from "../core/json.js";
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
  const content = asArray(result.content).map((block) =>
    isObject(block) && typeof block.text === "string"
      ? { ...block, text: normalizedBlock(block.text, settings) }
      : block,
  );
  const { structuredContent } = result;
  return {
    ...result,
    content,
    ...(structuredContent !== undefined && { structuredContent: normalizedValue(structuredContent, settings) }),
  };
}

/** Text that is JSON is treated as its value, so that it goes on saying what the structured content says. */
function normalizedBlock(text: string, settings: NormalizeSettings): string {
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
  if (typeof value === "number") return decimals === undefined ? value : Number(value.toFixed(decimals)) + 0;
  if (Array.isArray(value)) return value.map((item) => normalizedValue(item, settings));
  const isPlain = isObject(value) && Object.getPrototypeOf(value) === Object.prototype;
  return isPlain ? mapValues(value, (item) => normalizedValue(item, settings)) : value;
}

function normalizedText(text: string, { lineEnds, spaces, unicode }: NormalizeSettings): string {
  const inForm = unicode ? text.normalize(unicode) : text;
  const withEnds = lineEnds ? inForm.replace(/\r\n?/g, "\n") : inForm;
  return spaces ? withEnds.replace(/[\t\p{Zs}]+/gu, " ").replace(/^ | $/gm, "") : withEnds;
}
