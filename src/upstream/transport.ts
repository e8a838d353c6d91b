import type { Caller } from "../core/caller.js";
import type { ConnectionEvents } from "../core/connection.js";
import type { Runtime } from "../core/runtime.js";
import type { CommandEndpoint, Endpoint, ServerSettings, UrlEndpoint } from "../core/settings.js";
import type { OpenChannel } from "./channel.js";
import type { ChildOutput } from "./stdio/stdio-channel.js";

/** The way to one replica, over which each of its sessions opens a channel. */
export interface Transport {
  /** Whether callers have credentials of their own. */
  readonly personal: boolean;
  channel(owner: () => Caller): OpenChannel;
  /** For a URL: the same over the transport of 2024. */
  sseChannel?(owner: () => Caller): OpenChannel;
  close(): Promise<void>;
}

export interface TransportOptions {
  readonly server: ServerSettings;
  readonly endpoint: Endpoint;
  readonly output: ChildOutput;
  readonly events: Pick<ConnectionEvents, "outOfSight">;
}

/** Each kind's libraries are loaded only if a server needs them. */
export function openTransport(options: TransportOptions, runtime: Runtime): Promise<Transport> {
  const { endpoint } = options;
  return endpoint.kind === "url" ? overHttp(options, endpoint, runtime) : overStdio(options, endpoint, runtime);
}

async function overStdio(
  { server, output }: TransportOptions,
  endpoint: CommandEndpoint,
  { clock }: Runtime,
): Promise<Transport> {
  const { maxResultBytes } = server;
  const { openStdioChannel } = await import("./stdio/stdio-channel.js");
  return {
    personal: false,
    channel: () => (events) => openStdioChannel({ endpoint, maxResultBytes, output, clock }, events),
    close: async () => {},
  };
}

async function overHttp(
  { server, events: { outOfSight } }: TransportOptions,
  endpoint: UrlEndpoint,
  runtime: Runtime,
): Promise<Transport> {
  const [{ HttpClient }, { StreamableChannel }, { openSseChannel }] = await Promise.all([
    import("./http/http-client.js"),
    import("./http/streamable-channel.js"),
    import("./http/sse-channel.js"),
  ]);
  const client = new HttpClient(server, endpoint, runtime);
  client.onOutOfSight = outOfSight;
  const { clock } = runtime;
  return {
    get personal() {
      return client.credentials.personal;
    },
    channel: (owner) => (events) => new StreamableChannel({ client, owner, clock }, events),
    sseChannel: (owner) => (events) => openSseChannel({ client, owner, clock }, events),
    close: () => client.close(),
  };
}
