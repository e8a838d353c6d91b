import { Cancellation } from "../core/cancellation.js";
import { InFlight } from "../core/in-flight.js";
import { asString } from "../core/json.js";
import { INVALID_REQUEST, type Request, readMessage } from "../wire/json-rpc.js";
import { ClientSession } from "./client-session.js";
import { type HttpReply, OpenReplies } from "./http-reply.js";
import { type Reply, refusal } from "./inbound.js";
import { drain, internalError, type ListenerOptions } from "./listener.js";
import { isModern, ModernResponder } from "./modern-responder.js";
import { watchCredentials } from "./revocation.js";
import { SessionTable } from "./session-table.js";

const SESSION_HEADER = "mcp-session-id";
const NO_SESSION = { code: -32001, message: "Session not found: send `initialize` to start a new one" };

/** Streamable HTTP at one path, for both eras. */
export class McpEndpoint {
  readonly #options: ListenerOptions;
  readonly #closing = new Cancellation();
  readonly #requests = new InFlight();
  readonly #modern: ModernResponder;
  readonly #sessions: SessionTable;
  readonly #replies: OpenReplies;

  constructor(options: ListenerOptions) {
    this.#options = options;
    this.#modern = new ModernResponder(options.service, this.#closing);
    this.#sessions = new SessionTable(options.clock);
    this.#replies = new OpenReplies(options.clock);
  }

  post(reply: HttpReply, body: string): void {
    const message = readMessage(body);
    if (message.kind === "invalid") reply.finish(refusal(message.id, 400, message.error));
    else if (message.kind === "request") void this.#respond(message, reply);
    else if (reply.headers[SESSION_HEADER] === undefined) reply.response.writeHead(202).end();
    else {
      const session = this.#sessionOf(reply);
      session?.receive(message);
      if (session) reply.response.writeHead(202).end();
    }
  }

  /** The stream on which a legacy client hears what belongs to no request. A new one replaces the last. */
  get(reply: HttpReply): void {
    const session = this.#sessionOf(reply);
    if (!session) return;
    if (!reply.keepAlive()) {
      reply.finish(refusal(null, 406, { code: INVALID_REQUEST, message: "A GET must accept text/event-stream" }));
      return;
    }
    const end = () => reply.response.end();
    const closed = session.open({ send: (text) => reply.send(text), end });
    session.ended.on(end);
    this.#closing.on(end);
    this.#replies.add(reply);
    this.#untilRevoked(reply, end);
    reply.response.on("close", () => {
      closed();
      session.ended.off(end);
      this.#closing.off(end);
      this.#replies.all.delete(reply);
    });
  }

  delete(reply: HttpReply): void {
    const session = this.#sessionOf(reply);
    if (!session) return;
    for (const cancellation of session.running.values()) cancellation.cancel();
    this.#sessions.delete(String(reply.headers[SESSION_HEADER]));
    reply.response.writeHead(200).end();
  }

  async close(): Promise<void> {
    this.#closing.cancel();
    await drain(
      this.#requests,
      () => this.#replies.all.values().map(({ cancellation }) => cancellation),
      this.#options,
    );
    this.#sessions.close();
  }

  async #respond(request: Request, reply: HttpReply): Promise<void> {
    this.#requests.begin();
    this.#replies.add(reply);
    let answer: Reply | undefined;
    try {
      answer = await this.#dispatch(request, reply);
    } catch (error) {
      answer = internalError(request.id, error, this.#options.logger);
    }
    this.#replies.all.delete(reply);
    if (this.#closing.cancelled) reply.response.shouldKeepAlive = false;
    if (answer) reply.finish(answer);
    this.#requests.end();
  }

  #dispatch(request: Request, reply: HttpReply): Promise<Reply> | undefined {
    const { service, clock } = this.#options;
    if (request.method === "subscriptions/listen") this.#untilRevoked(reply, () => reply.cancellation.cancel());
    if (isModern(request, reply.headers)) return this.#modern.respond(request, cancelledByClose(reply));
    if (request.method === "initialize") {
      const session = new ClientSession(service, reply.caller, clock);
      reply.response.setHeader(SESSION_HEADER, this.#sessions.add(session));
      return session.respond(request, reply);
    }
    // In a session a lost connection is no cancellation: the client says that with a notification.
    if (reply.headers[SESSION_HEADER] !== undefined) return this.#sessionOf(reply, request)?.respond(request, reply);
    // With no handshake at all, as from `curl`, the request gets a session of its own.
    const session = new ClientSession(service, reply.caller, clock);
    return session.respond(request, cancelledByClose(reply)).finally(() => session.end());
  }

  #untilRevoked(reply: HttpReply, end: () => void): void {
    reply.response.on("close", watchCredentials(this.#options, asString(reply.headers.authorization), reply, end));
  }

  /** Refuses the request if it names no session that its caller has. */
  #sessionOf(reply: HttpReply, request?: Request): ClientSession | undefined {
    const id = asString(reply.headers[SESSION_HEADER]);
    const session = id === undefined ? undefined : this.#sessions.get(id, reply.caller);
    if (session) return session;
    if (id !== undefined) reply.finish(refusal(request?.id ?? null, 404, NO_SESSION));
    else {
      reply.response.setHeader("allow", "POST");
      reply.finish(
        refusal(null, 405, { code: INVALID_REQUEST, message: "This is an MCP endpoint: POST JSON-RPC to it" }),
      );
    }
    return undefined;
  }
}

function cancelledByClose(reply: HttpReply): HttpReply {
  reply.response.on("close", () => {
    if (reply.response.writableEnded) return;
    reply.cancellation.byDisconnect = true;
    reply.cancellation.cancel();
  });
  return reply;
}
