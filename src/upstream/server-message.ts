import { idAtEdges, type Message, readMessage } from "../wire/json-rpc.js";

const EDGE_CHARS = 256;

/** The message in a line of a child's stdout or an event of a stream, or nothing for a banner, a dump or a heartbeat. */
export function readServerMessage(text: string): Message | undefined {
  // Banners are told apart without the cost of an exception.
  if (!mayBeMessage(text)) return undefined;
  const message = readMessage(text);
  if (message.kind !== "invalid") return message;
  if (!text.includes('"jsonrpc"')) return undefined;
  // A reply that cannot be parsed, such as one with Python's NaN, must not leave its call waiting for the timeout.
  return { ...message, id: message.id ?? idAtEdges(text.slice(0, EDGE_CHARS), text.slice(-EDGE_CHARS)) };
}

export function mayBeMessage(text: string): boolean {
  return /^\s*\{/.test(text);
}
