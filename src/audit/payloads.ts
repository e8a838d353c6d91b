import { isExact, parseJson, stringifyJson } from "../core/exact-json.js";
import { nameMatcher } from "../core/globs.js";
import { isObject, mapValues } from "../core/json.js";
import type { CallReport } from "../core/report.js";
import type { AuditSettings } from "../core/settings.js";

const SECRET_NAMES = /passw(or)?d|passphrase|secret|token$|authorization|cookie|credential|(api|private|access).?key/i;
const REDACTED = "[redacted]";
/** A larger one is left out. Its hash still proves what it was. */
const MAX_PAYLOAD_LENGTH = 64 * 1024;
/** A shorter value would turn up in other text by chance. */
const SHORTEST_ECHO = 4;

/** Gives the fields that hold a call's arguments and result, where the config asks for them, and else nothing. */
export function payloadFields({ payloads, redact }: AuditSettings): (report: CallReport) => string {
  if (payloads.length === 0) return () => "";
  const isWanted = nameMatcher(payloads);
  const isNamed = nameMatcher(redact.map((name) => name.toLowerCase()));
  const isSecret = (name: string) => SECRET_NAMES.test(name) || isNamed(name.toLowerCase());

  return ({ call, name, outcome, sizeBytes }) => {
    if (!isWanted(name) && !isWanted(call.name)) return "";
    try {
      const args = stringifyJson(call.arguments);
      if (args.length > MAX_PAYLOAD_LENGTH) return ',"omitted":"too_large"';
      const secrets = new Set<string>();
      const masked = (json: string) => withoutSecrets(parseJson(json), isSecret, secrets);
      const isLarge = sizeBytes > MAX_PAYLOAD_LENGTH;
      const payloads = {
        arguments: masked(args),
        result: outcome.kind === "result" && !isLarge ? masked(stringifyJson(outcome.result)) : undefined,
      };
      // A result often repeats an argument in its text. The longest first, since one may hold another.
      const echoes = [...secrets].sort((a, b) => b.length - a.length);
      const fields = mapValues(payloads, (value) => withoutEchoes(value, echoes));
      return `,${stringifyJson({ ...fields, omitted: isLarge ? "too_large" : undefined }).slice(1, -1)}`;
    } catch {
      // The library can be handed a cycle, or any depth. The call still gets its record.
      return ',"omitted":"not_json"';
    }
  };
}

function withoutSecrets(value: unknown, isSecret: (name: string) => boolean, found: Set<string>): unknown {
  const visit = (item: unknown) => withoutSecrets(item, isSecret, found);
  if (typeof value === "string") return /^\s*[[{]/.test(value) ? insideJsonText(value, visit) : value;
  return mapInside(value, (item, name) => {
    if (name === undefined || !isSecret(name)) return visit(item);
    noteSecret(item, found);
    return REDACTED;
  });
}

/** Each value inside it, also as it would stand in JSON text. */
function noteSecret(value: unknown, found: Set<string>): void {
  const text = typeof value === "object" && !isExact(value) ? "" : `${value}`;
  if (typeof value !== "boolean" && text.length >= SHORTEST_ECHO)
    found.add(text).add(JSON.stringify(text).slice(1, -1));
  mapInside(value, (item) => noteSecret(item, found));
}

function withoutEchoes(value: unknown, secrets: readonly string[]): unknown {
  if (typeof value === "string") return secrets.reduce((text, secret) => text.replaceAll(secret, REDACTED), value);
  return mapInside(value, (item) => withoutEchoes(item, secrets));
}

function mapInside(value: unknown, change: (item: unknown, name?: string) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => change(item));
  return isObject(value) && Object.getPrototypeOf(value) === Object.prototype ? mapValues(value, change) : value;
}

/** Servers repeat their structured content as JSON text. */
function insideJsonText(text: string, change: (value: unknown) => unknown): string {
  try {
    return stringifyJson(change(parseJson(text)));
  } catch {
    return text;
  }
}
