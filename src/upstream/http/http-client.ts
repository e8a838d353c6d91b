import type { Dispatcher } from "undici";
import type { Runtime } from "../../core/runtime.js";
import type { ServerSettings, UrlEndpoint } from "../../core/settings.js";
import type { Transfer } from "../channel.js";
import { credentialsFor } from "../oauth/oauth-credentials.js";
import type { Credentials } from "./credentials.js";
import { createDispatcher } from "./dispatcher.js";
import { type HttpRequest, type HttpTarget, HttpTransfer, type Receiver } from "./http-transfer.js";

/** The connections to one replica, which all its sessions share. */
export class HttpClient implements HttpTarget {
  readonly origin: string;
  path: string;
  readonly credentials: Credentials;
  readonly maxResultBytes: number;
  /** Called when the last open socket has closed: from then on the server could be replaced unnoticed. */
  onOutOfSight: (() => void) | undefined;
  readonly #calls: Dispatcher;
  readonly #others: Dispatcher;

  constructor(server: ServerSettings, endpoint: UrlEndpoint, runtime: Runtime) {
    const url = new URL(endpoint.url);
    this.origin = url.origin;
    this.path = url.pathname + url.search;
    this.maxResultBytes = server.maxResultBytes;
    this.credentials = credentialsFor(server.name, endpoint, runtime);
    let sockets = 0;
    const onSockets = (change: number) => {
      sockets += change;
      if (sockets === 0) this.onOutOfSight?.();
    };
    this.#calls = createDispatcher(endpoint, { connections: server.concurrency, onSockets });
    this.#others = createDispatcher(endpoint, { onSockets });
  }

  call(request: HttpRequest, receiver: Receiver): Transfer {
    return new HttpTransfer(this.#calls, this, request, receiver);
  }

  /** For streams, probes, answers and cancellations, none of which may wait behind the calls that wait for them. */
  send(request: HttpRequest, receiver: Receiver): Transfer {
    return new HttpTransfer(this.#others, this, request, receiver);
  }

  async close(): Promise<void> {
    await Promise.all([this.#calls.destroy(), this.#others.destroy(), this.credentials.close?.()]);
  }
}
