import type { Capability, Effect } from "../../core/capability.js";
import { asObject } from "../../core/json.js";

const words = (text: string) => new Set(text.split(" "));

const READING = words(
  "get list read search find fetch describe show view count lookup inspect retrieve info status stats details " +
    "preview explain compare calculate validate check",
);

/** One of these anywhere in a name outweighs any word for reading, as in `get_or_create`. */
const WRITING = words(
  "create add insert update set put patch edit modify write save delete remove drop clear reset purge send post publish " +
    "upload download move copy rename run exec execute start stop restart cancel close merge mark pop next claim lock " +
    "unlock replace sync import apply toggle submit approve reject assign install deploy pay buy sell transfer out in and or",
);

/** A guess from the tool's name, for a person to check. In doubt it is `write`. */
export function proposeEffect({ providers, definition }: Capability): Effect {
  const name = providers[0]?.name ?? "";
  const parts = name.split(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/).map((part) => part.toLowerCase());
  if (parts.some((part) => READING.has(part)) && !parts.some((part) => WRITING.has(part))) return "read";
  return asObject(definition.annotations).idempotentHint === true ? "idempotent" : "write";
}
