import type { Call } from "../core/call.js";
import { type Caller, LOCAL } from "../core/caller.js";
import type { Cancellation } from "../core/cancellation.js";
import type { Timer } from "../core/clock.js";
import type { Connection, ConnectionEvents } from "../core/connection.js";
import { asObject, asString } from "../core/json.js";
import type { QuestionKind } from "../core/messages.js";
import { type Fault, messageOf, type Outcome } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { ClientSettings } from "../core/service.js";
import type { Endpoint, ServerSettings } from "../core/settings.js";
import { LEDGER_KEY } from "../wire/mcp/protocol.js";
import { CLOSED, redact, redacted, unreachable } from "./faults.js";
import { Line, type LineContext } from "./line.js";
import { Dialer } from "./mcp/dialer.js";
import type { Greeting } from "./mcp/handshake.js";
import { declaredCapabilities } from "./mcp/legacy-questions.js";
import type { ChildOutput } from "./stdio/stdio-channel.js";
import { openTransport, type Transport } from "./transport.js";

export interface ConnectionOptions {
  readonly id: string;
  readonly server: ServerSettings;
  readonly endpoint: Endpoint;
  /** The questions that this process's clients may be able to answer. */
  readonly answerable: readonly QuestionKind[];
  readonly events: ConnectionEvents;
}

/** Gives each caller a line of its own to the replica, wherever a session or a process could hold state. */
export class ServerConnection implements Connection {
  readonly id: string;
  readonly server: ServerSettings;
  protocol: string | undefined;
  ledger: string | undefined;
  hasSessions = true;
  readonly #options: ConnectionOptions;
  readonly #runtime: Runtime;
  readonly #dialer: Dialer;
  readonly #lineContext: LineContext;
  readonly #output: ChildOutput = { noise: 0, stderr: "" };
  readonly #lines = new Map<string, Line>();
  readonly #closingLines = new Set<Promise<void>>();
  #loading: Promise<Transport> | undefined;
  #transport: Transport | undefined;
  #isClosed = false;
  #sweeper: Timer | undefined;

  constructor(options: ConnectionOptions, runtime: Runtime) {
    const { id, server, endpoint, events } = options;
    this.id = id;
    this.server = server;
    this.#options = options;
    this.#runtime = runtime;
    this.#dialer = new Dialer(server, endpoint, runtime);
    this.#lineContext = {
      server,
      clock: runtime.clock,
      events: { ...events, lost: (caller, cause) => events.lost(caller, redacted(cause, server.secrets)) },
      dial: (owner, cancellation) => this.#dial(owner, cancellation),
    };
  }

  get personal(): boolean {
    const { endpoint } = this.#options;
    return this.#transport?.personal ?? (endpoint.kind === "url" && typeof endpoint.headers === "function");
  }

  get noise(): number {
    return this.#output.noise;
  }

  get stderr(): string {
    return redact(this.#output.stderr, this.server.secrets);
  }

  readonly handle = async (call: Call): Promise<Outcome> => {
    const owner = this.#ownerOf(call.caller);
    const line = this.#lines.get(owner.id) ?? this.#newLine(owner);
    const outcome = line instanceof Line ? await line.handle(call) : line;
    return outcome.kind === "fault" ? redacted(outcome, this.server.secrets) : outcome;
  };

  isOpen(caller: Caller): boolean {
    return this.#lines.get(this.#ownerOf(caller).id)?.session !== undefined;
  }

  configure(caller: Caller, settings: ClientSettings): void {
    this.#lines.get(caller.id)?.session?.configure(settings);
  }

  release({ id }: Caller): void {
    const line = this.#lines.get(id);
    if (line?.isIdle && line.usedAt === undefined) this.#drop(id, line);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#sweeper?.cancel();
    for (const [id, line] of this.#lines) this.#drop(id, line);
    await Promise.all(this.#closingLines);
    await this.#dialer.drained();
    await this.#transport?.close();
  }

  #ownerOf(caller: Caller): Caller {
    return (!this.hasSessions || this.server.share === "all") && !this.personal ? LOCAL : caller;
  }

  #newLine(owner: Caller): Line | Fault {
    if (this.#isClosed) return CLOSED;
    const { maxSessions } = this.server;
    if (this.#lines.size >= maxSessions + Number(this.#lines.has(LOCAL.id)) && owner.id !== LOCAL.id) {
      const [stalest] = this.#expirable().sort(([, a], [, b]) => (a.usedAt ?? 0) - (b.usedAt ?? 0));
      if (!stalest)
        return unreachable(`All ${maxSessions} sessions are busy. Raise \`maxSessions\`, or set \`share: all\`.`);
      this.#drop(...stalest);
    }
    const line = new Line(owner, this.#lineContext);
    this.#lines.set(owner.id, line);
    this.#sweeper ??= this.#runtime.clock.later(this.server.idleMs / 4, () => this.#sweep());
    return line;
  }

  /** The operator's own line is how changes are heard of, so only a lazy server's ever expires. */
  #expirable(): [string, Line][] {
    return [...this.#lines].filter(([id, line]) => line.isIdle && (id !== LOCAL.id || this.server.lazy));
  }

  #sweep(): void {
    const { clock } = this.#runtime;
    for (const [id, line] of this.#expirable()) {
      line.usedAt ??= clock.elapsed();
      if (clock.elapsed() - line.usedAt >= this.server.idleMs) this.#drop(id, line);
    }
    this.#sweeper = this.#lines.size > 0 ? clock.later(this.server.idleMs / 4, () => this.#sweep()) : undefined;
  }

  #drop(id: string, line: Line): void {
    this.#lines.delete(id);
    const closing = line.close().finally(() => this.#closingLines.delete(closing));
    this.#closingLines.add(closing);
  }

  async #dial(owner: () => Caller, cancellation: Cancellation): Promise<Greeting | Fault> {
    const { server, endpoint, answerable, events } = this.#options;
    try {
      this.#loading ??= openTransport({ server, endpoint, output: this.#output, events }, this.#runtime);
      const transport = await this.#loading;
      this.#transport = transport;
      if (cancellation.cancelled) return CLOSED;
      const channels = { standard: transport.channel(owner), sse: transport.sseChannel?.(owner) };
      const clientCapabilities = declaredCapabilities(server, answerable);
      const greeting = await this.#dialer.dial(channels, { caller: owner(), cancellation, clientCapabilities });
      if (greeting.kind === "fault") return greeting;
      this.protocol = `${greeting.peer.channel.transport} ${greeting.version}`;
      this.hasSessions = greeting.era === "legacy" || endpoint.kind === "command";
      this.ledger = asString(asObject(asObject(greeting.capabilities.experimental)[LEDGER_KEY]).id);
      return greeting;
    } catch (error) {
      // Node refuses some settings, such as a proxy's malformed URL or a NUL in an argument, by throwing.
      return unreachable(`Cannot connect: ${messageOf(error)}`, { step: "config" });
    }
  }
}
