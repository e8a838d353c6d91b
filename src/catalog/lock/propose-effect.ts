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
    "unlock replace sync import apply toggle submit approve reject assign install deploy pay buy sell transfer out in and or " +
    "change generate refresh revoke register enable disable archive restore fix repair migrate kill consume ack then",
);

/** A description that tells of an effect besides the reading: "Retrieves an instance and saves it". */
const SIDE_EFFECT =
  /\b(and|then|or) (also )?(save|write|store|create|update|delete|remove|clear|reset|mark|send|consume)s?\b/i;

/** Arguments that carry code, or that say where to put something. With one of these, the name promises nothing. */
const WRITING_ARGUMENT =
  /^(sql|command|script|(save|output|download)_?(to|as|path|dir|file)|(clear|delete|mark|repair|fix)(_.*)?)$/;

/** A guess from the tool's name, description and arguments, for a person to check. In doubt it is `write`. */
export function proposeEffect({ providers, definition, description, inputSchema }: Capability): Effect {
  const parts = partsOf(providers[0]?.name ?? "");
  const argumentNames = Object.keys(asObject(inputSchema.properties)).map((name) => partsOf(name).join("_"));
  const mayWrite =
    parts.some((part) => WRITING.has(part)) ||
    SIDE_EFFECT.test(description) ||
    argumentNames.some((name) => WRITING_ARGUMENT.test(name));
  if (!mayWrite && parts.some((part) => READING.has(part))) return "read";
  return asObject(definition.annotations).idempotentHint === true ? "idempotent" : "write";
}

function partsOf(name: string): string[] {
  return name.split(/[^A-Za-z]+|(?<=[a-z])(?=[A-Z])/).map((part) => part.toLowerCase());
}
