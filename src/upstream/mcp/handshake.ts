// The opening request of each era.
import { type Call, createCall } from "../../core/call.js";
import { asArray, asObject, asString, type JsonObject } from "../../core/json.js";
import type { Fault, Outcome } from "../../core/outcome.js";
import { IDENTITY } from "../../core/version.js";
import { excerpt } from "../../core/wording.js";
import {
  type Era,
  LATEST_LEGACY_VERSION,
  LEGACY_VERSIONS,
  MODERN_VERSION,
  UNSUPPORTED_VERSION,
} from "../../wire/mcp/protocol.js";
import { unreachable } from "../faults.js";
import type { Peer } from "./peer.js";

/** A server that has said who it is. */
export interface Greeting {
  readonly kind: "greeting";
  readonly peer: Peer;
  readonly era: Era;
  readonly version: string;
  readonly capabilities: Readonly<JsonObject>;
  readonly instructions: string | undefined;
}

export type Opener = Pick<Call, "caller" | "cancellation" | "clientCapabilities">;

export async function discover(peer: Peer, opener: Opener): Promise<Greeting | Fault> {
  const call = createCall({ ...opener, method: "server/discover" });
  let outcome = await peer.request(call, "modern");
  // During an upgrade, one replica behind a load balancer can refuse the very revision that it names as supported.
  if (outcome.kind === "fault" && supportedVersionsOf(outcome).includes(MODERN_VERSION)) {
    outcome = await peer.request(call, "modern");
  }
  if (outcome.kind !== "result") return refusal(outcome);
  const versions = asArray(outcome.result.supportedVersions);
  if (versions.includes(MODERN_VERSION)) return greeting(peer, "modern", MODERN_VERSION, outcome.result);
  return unsupported(versions.map(asString).join(", "));
}

export async function initialize(peer: Peer, opener: Opener): Promise<Greeting | Fault> {
  const params = {
    protocolVersion: LATEST_LEGACY_VERSION,
    capabilities: opener.clientCapabilities,
    clientInfo: IDENTITY,
  };
  const outcome = await peer.request(createCall({ ...opener, method: "initialize", params }), "legacy");
  if (outcome.kind !== "result") return refusal(outcome);
  const version = asString(outcome.result.protocolVersion) ?? "";
  return LEGACY_VERSIONS.includes(version) ? greeting(peer, "legacy", version, outcome.result) : unsupported(version);
}

/** Whether the server is there, and only dislikes the era or the transport in which it was greeted. */
export function isWrongGreeting(outcome: Greeting | Fault): boolean {
  if (outcome.kind === "greeting") return false;
  const { delivery, status, step } = outcome;
  // Some legacy servers answer any method that they do not know with a 500.
  if (status !== undefined) return step === "handshake" || status === 500;
  return delivery === "answered" || (delivery === "unknown" && step === undefined);
}

function supportedVersionsOf({ error }: Fault): readonly unknown[] {
  return error?.code === UNSUPPORTED_VERSION ? asArray(asObject(error.data).supported) : [];
}

function greeting(peer: Peer, era: Era, version: string, result: Readonly<JsonObject>): Greeting {
  const capabilities = asObject(result.capabilities);
  return { kind: "greeting", peer, era, version, capabilities, instructions: asString(result.instructions) };
}

function refusal(outcome: Outcome): Fault {
  if (outcome.kind === "fault" && outcome.delivery !== "answered") return outcome;
  const said = outcome.kind === "fault" ? excerpt(outcome.message) : "it asked for more";
  return unreachable(`The server refused the handshake: ${said}`, { delivery: "answered" });
}

function unsupported(versions: string): Fault {
  const message = `The server speaks no revision of MCP that capmesh knows: it names ${excerpt(versions, 80) || "none"}.`;
  return unreachable(message, { delivery: "answered" });
}
