import type { Caller } from "../core/caller.js";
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

/** Each kind's libraries are loaded only if a server needs them. */
export function openTransport(server: ServerSettings, endpoint: Endpoint, output: ChildOutput, runtime: Runtime) {
  return endpoint.kind === "url" ? overHttp(server, endpoint, runtime) : overStdio(server, endpoint, output, runtime);
}

async function overStdio(
  { maxResultBytes }: ServerSettings,
  endpoint: CommandEndpoint,
  output: ChildOutput,
  { clock }: Runtime,
): Promise<Transport> {
  const { openStdioChannel } = await import("./stdio/stdio-channel.js");
  return {
    personal: false,
    channel: () => (events) => openStdioChannel({ endpoint, maxResultBytes, output, clock }, events),
    close: async () => {},
  };
}

async function overHttp(server: ServerSettings, endpoint: UrlEndpoint, runtime: Runtime): Promise<Transport> {
  const [{ HttpClient }, { StreamableChannel }, { openSseChannel }] = await Promise.all([
    import("./http/http-client.js"),
    import("./http/streamable-channel.js"),
    import("./http/sse-channel.js"),
  ]);
  const client = new HttpClient(server, endpoint, runtime);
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
