import type { EventSourceMessage } from "eventsource-parser";
import type { Dispatcher } from "undici";
import type { Caller } from "../../core/caller.js";
import { type Fault, messageOf } from "../../core/outcome.js";
import type { ReceivedHeaders } from "../../wire/mcp/headers.js";
import type { Transfer } from "../channel.js";
import { replyTooLarge, unreachable } from "../faults.js";
import { type BodyEvents, type BodyReader, readBody } from "./body-reader.js";
import { type Credentials, type HeaderList, withoutCredentials } from "./credentials.js";
import { networkFault, statusFault } from "./http-faults.js";

const MAX_REDIRECTS = 5;
/** One renewal for an expired token, and one more for a scope that the new token lacks. */
const MAX_RENEWALS = 2;
const ABORTED = new Error("The request is no longer wanted");

/** Where requests go, and as whom. */
export interface HttpTarget {
  readonly origin: string;
  /** The endpoint's path and query. A redirect moves it. */
  path: string;
  readonly credentials: Credentials;
  readonly maxResultBytes: number;
}

export interface HttpRequest {
  readonly method: "GET" | "POST" | "DELETE";
  /** In place of the endpoint's own. */
  readonly path?: string;
  readonly headers: HeaderList;
  readonly body?: string;
  readonly caller: Caller;
}

/** Is told `onEnd` or `onFailure`, once, unless the transfer is aborted. */
export interface Receiver {
  /** The status is 2xx. */
  onAccepted?(headers: ReceivedHeaders): void;
  onEvent?(event: EventSourceMessage): void;
  onRetry?(delayMs: number): void;
  onEnd(): void;
  /** `body` comes with a status that is not 2xx. */
  onFailure(cause: Fault, body?: string): void;
}

/** One HTTP request, with the redirects and the renewed credentials that it takes. It knows how far it got. */
export class HttpTransfer implements Transfer, Dispatcher.DispatchHandler, BodyEvents {
  sent = false;
  readonly #dispatcher: Dispatcher;
  readonly #target: HttpTarget;
  readonly #request: HttpRequest;
  readonly #receiver: Receiver;
  #path: string;
  #credentials: HeaderList = [];
  #controller: Dispatcher.DispatchController | undefined;
  #reader: BodyReader | undefined;
  #refusal: { status: number; headers: ReceivedHeaders; body: string } | undefined;
  #redirects = 0;
  #renewals = 0;
  #done = false;

  constructor(dispatcher: Dispatcher, target: HttpTarget, request: HttpRequest, receiver: Receiver) {
    this.#dispatcher = dispatcher;
    this.#target = target;
    this.#request = request;
    this.#receiver = receiver;
    this.#path = request.path ?? target.path;
    this.#start();
  }

  abort(): void {
    if (this.#done) return;
    this.#done = true;
    this.#controller?.abort(ABORTED);
  }

  #start(): void {
    this.sent = false;
    this.#controller = this.#refusal = undefined;
    const credentials = this.#target.credentials.headers(this.#request.caller);
    if (credentials instanceof Promise) {
      credentials.then(
        (list) => this.#dispatch(list),
        (error) =>
          this.#fail(unreachable("Cannot get the caller's credentials.", { step: "login", detail: messageOf(error) })),
      );
    } else this.#dispatch(credentials);
  }

  #dispatch(credentials: HeaderList): void {
    if (this.#done) return;
    const { method, headers, body } = this.#request;
    this.#credentials = credentials;
    const all = (credentials.length === 0 ? headers : withoutRepeats(headers, credentials)) as string[];
    this.#dispatcher.dispatch({ origin: this.#target.origin, path: this.#path, method, headers: all, body }, this);
  }

  /** undici calls this with a connected socket, just before it writes. */
  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#done) controller.abort(ABORTED);
    else this.sent = true;
  }

  onResponseStart(_: unknown, status: number, headers: ReceivedHeaders): void {
    if (status < 200) return;
    if (status >= 300) this.#refusal = { status, headers, body: "" };
    else this.#receiver.onAccepted?.(headers);
    this.#reader = readBody(headers, this.#target.maxResultBytes, this);
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    this.#reader?.write(chunk);
  }

  onResponseEnd(): void {
    this.#controller = undefined;
    this.#reader?.end();
  }

  onResponseError(_: unknown, error: Error): void {
    if (!this.#done) this.#fail(networkFault(this.#target.origin, error, this.sent));
  }

  event(event: EventSourceMessage): void {
    if (this.#refusal) this.#refusal.body = event.data;
    else if (!this.#done) this.#receiver.onEvent?.(event);
  }

  retry(delayMs: number): void {
    this.#receiver.onRetry?.(delayMs);
  }

  tooLarge(): void {
    const { origin, maxResultBytes } = this.#target;
    const refusal = this.#refusal;
    this.#fail(refusal ? statusFault(origin, refusal.status, refusal.headers, "") : replyTooLarge(maxResultBytes));
  }

  corrupt(error: Error): void {
    this.onResponseError(undefined, error);
  }

  end(): void {
    if (this.#done) return;
    if (this.#refusal) void this.#handleRefusal(this.#refusal.status, this.#refusal.headers, this.#refusal.body);
    else {
      this.#done = true;
      this.#receiver.onEnd();
    }
  }

  async #handleRefusal(status: number, headers: ReceivedHeaders, body: string): Promise<void> {
    const { origin, credentials } = this.#target;
    if ((status === 307 || status === 308) && this.#redirects++ < MAX_REDIRECTS) {
      const location = URL.parse(String(headers.location), origin + this.#path);
      if (location?.origin === origin) {
        this.#path = location.pathname + location.search;
        // `/mcp` to `/mcp/` holds for every request. Any other redirect may hold for this caller or this moment only.
        const isSameButForSlash = this.#path.replace(/\/(\?|$)/, "$1") === this.#target.path.replace(/\/(\?|$)/, "$1");
        if (isSameButForSlash) this.#target.path = this.#path;
        return this.#start();
      }
    }
    const refused = this.#credentials;
    const said = withoutCredentials(body, refused);
    const cause = statusFault(origin, status, headers, said);
    if ((status !== 401 && status !== 403) || !credentials.renew) return this.#fail(cause, said);
    this.sent = false;
    const header = headers["www-authenticate"]?.toString();
    const mayResend = this.#renewals++ < MAX_RENEWALS;
    const reason = await credentials.renew(this.#request.caller, { status, header, refused, cause, mayResend });
    if (reason || !mayResend) this.#fail(reason ?? cause, said);
    else this.#start();
  }

  #fail(cause: Fault, body?: string): void {
    if (this.#done) return;
    this.abort();
    this.#receiver.onFailure(cause, body);
  }
}

/** The protocol's own headers win over a config's, such as a pasted `Content-Type`. */
function withoutRepeats(own: HeaderList, configured: HeaderList): HeaderList {
  const all = [...own];
  for (let at = 0; at < configured.length; at += 2) {
    const name = configured[at] as string;
    if (own.indexOf(name) % 2 !== 0) all.push(name, configured[at + 1] as string);
  }
  return all;
}
