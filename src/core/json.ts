export type JsonObject = Record<string, unknown>;

/** Shared by everything that has nothing to say, so that the call path allocates no empty objects. */
export const EMPTY: Readonly<JsonObject> = Object.freeze({});

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The value if it is an object, else an empty one: for reading the optional parts of a stranger's message. */
export function asObject(value: unknown): Readonly<JsonObject> {
  return isObject(value) ? value : EMPTY;
}

export function asString(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function asArray(value: unknown): readonly unknown[] {
  return Array.isArray(value) ? value : [];
}

export function isEmpty(object: Readonly<JsonObject>): boolean {
  for (const _ in object) return false;
  return true;
}

export function mapValues<From, To>(
  object: Readonly<Record<string, From>>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
