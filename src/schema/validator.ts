import { createRequire } from "node:module";
import type { Ajv, ErrorObject, Options } from "ajv";
import { LRUCache } from "lru-cache";
import { mapExactNumbers, stringifyJson } from "../core/exact-json.js";
import type { JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";
import { loosen, type Vocabulary } from "./loosen.js";

export interface Validator {
  /** What is wrong with the value; nothing if it is valid. */
  check(value: unknown): readonly ErrorObject[] | undefined;
  /** Why the schema could not be compiled. Such a validator accepts everything, and the server judges. */
  readonly failure?: string;
}

// Ajv is loaded at the first validation, which keeps it out of the start of every command.
const require = createRequire(import.meta.url);

const DIALECTS: readonly (readonly [RegExp, string])[] = [
  [/draft-0[34]/, "ajv-draft-04"],
  [/draft-0[67]/, "ajv"],
  [/2019-09/, "ajv/dist/2019.js"],
];

const OPTIONS: Options = {
  strict: false,
  logger: false,
  meta: false,
  validateSchema: false,
  verbose: true,
  // Or an argument named `constructor` would seem to be given in every call.
  ownProperties: true,
  // 0.07 is a multiple of 0.01, though not in binary.
  multipleOfPrecision: 9,
};

const bySchema = new WeakMap<object, Validator>();
const byContent = new LRUCache<string, Validator>({ max: 2048 });

/** Compiled on first use, and shared by equal schemas. */
export function validatorOf(schema: Readonly<JsonObject>): Validator {
  const known = bySchema.get(schema);
  if (known) return known;
  const content = stringifyJson(schema);
  const validator = byContent.get(content) ?? compile(schema);
  byContent.set(content, validator);
  bySchema.set(schema, validator);
  return validator;
}

function compile({ $schema, ...schema }: Readonly<JsonObject>): Validator {
  const [, dialect = "ajv/dist/2020.js"] = DIALECTS.find(([pattern]) => pattern.test(String($schema))) ?? [];
  // An instance for each schema: two schemas with one `$id` never meet, and a dropped one is collected whole.
  const ajv: Ajv = new (require(dialect).default)(OPTIONS);
  require("ajv-formats").default(ajv, { keywords: false });
  try {
    const validate = ajv.compile(loosen(mapExactNumbers(schema, Number), vocabularyOf(ajv)));
    const check = (value: unknown) => {
      try {
        if (validate(value)) return undefined;
        const approximate = mapExactNumbers(value, Number);
        return approximate !== value && validate(approximate) ? undefined : (validate.errors ?? undefined);
      } catch (error) {
        // A part that refers to itself without end overflows the stack only when a value reaches it.
        if (error instanceof RangeError) return undefined;
        throw error;
      }
    };
    return { check };
  } catch (error) {
    return { check: () => undefined, failure: messageOf(error) };
  }
}

function vocabularyOf(ajv: Ajv): Vocabulary {
  return {
    knowsFormat: (format) => Object.hasOwn(ajv.formats, format),
    accepts(keyword, value) {
      const definition = Object.hasOwn(ajv.RULES.all, keyword) && ajv.getKeyword(keyword);
      if (typeof definition !== "object" || definition.schemaType.length === 0) return true;
      const type = Array.isArray(value) ? "array" : value === null ? "null" : typeof value;
      return definition.schemaType.some((accepted) => accepted === type);
    },
  };
}
