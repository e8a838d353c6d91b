import { text } from "node:stream/consumers";
import { ConfigError } from "../core/errors.js";
import { parseJson } from "../core/exact-json.js";
import { isObject, type JsonObject } from "../core/json.js";
import { messageOf } from "../core/outcome.js";

/** The JSON object that an option gives, or that stdin does if the option is `-`. */
export async function objectOption(option: string, given: string): Promise<JsonObject> {
  const json = given === "-" ? await text(process.stdin) : given;
  try {
    const value = parseJson(json);
    if (isObject(value)) return value;
  } catch (error) {
    throw new ConfigError(`${option} is not valid JSON: ${messageOf(error)}`);
  }
  throw new ConfigError(`${option} must be a JSON object, such as '{"path": "a.txt"}'.`);
}
