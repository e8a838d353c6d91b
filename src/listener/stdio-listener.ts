import { randomUUID } from "node:crypto";
import bytes from "bytes";
import type { Caller } from "../core/caller.js";
import { Cancellation } from "../core/cancellation.js";
import { InFlight } from "../core/in-flight.js";
import { splitLines, writeLines } from "../core/lines.js";
import { errorText, INVALID_REQUEST, idAtEdges, type Request, readMessage } from "../wire/json-rpc.js";
import { ClientSession } from "./client-session.js";
import { drain, internalError, type Listener, type ListenerOptions } from "./listener.js";
import { isModern, ModernResponder } from "./modern-responder.js";

/** Serves the one client that started this process, in either era. */
export function listenOnStdio(options: ListenerOptions, caller: Caller): Listener {
  const { service, listen, clock, logger } = options;
  const { stdin, stdout } = process;
  const closing = new Cancellation();
  const requests = new InFlight();
  const modern = new ModernResponder(service, closing);
  const session = new ClientSession(service, caller, clock);
  const origin = { transport: "pipe", session: randomUUID() } as const;
  const writeLine = writeLines(stdout);
  const send = (text: string) => {
    writeLine(text);
    return true;
  };
  session.open({ send, end() {} });

  const respond = async (request: Request) => {
    const cancellation = new Cancellation();
    const inbound = { caller, origin, headers: undefined, cancellation, send };
    requests.begin();
    // On stdio both eras cancel with a notification, which the session reads.
    session.running.set(request.id, cancellation);
    const replying = (isModern(request, undefined) ? modern : session).respond(request, inbound);
    const { text } = await replying.catch((error) => internalError(request.id, error, logger));
    session.running.delete(request.id);
    if (!cancellation.cancelled || closing.cancelled) writeLine(text);
    requests.end();
  };

  const read = splitLines(listen.maxBodyBytes, {
    line(line) {
      const text = line.trim();
      if (text === "") return;
      const message = readMessage(text);
      if (message.kind === "request") void respond(message);
      else if (message.kind === "invalid") writeLine(errorText(message.id, message.error));
      else session.receive(message);
    },
    oversized(head, tail) {
      const message = `The message is over the limit of ${bytes(listen.maxBodyBytes)}`;
      writeLine(errorText(idAtEdges(head, tail), { code: INVALID_REQUEST, message }));
    },
  });
  stdin.on("data", read);

  return {
    url: undefined,
    abandoned: new Promise((resolve) => {
      stdout.on("error", () => resolve());
      stdin.on("error", () => resolve());
      stdin.on("end", () => {
        read(Buffer.from("\n"));
        resolve();
      });
    }),
    async close() {
      stdin.destroy();
      closing.cancel();
      session.end();
      await drain(requests, () => session.running.values(), options);
      await new Promise((resolve) => stdout.write("", resolve));
    },
  };
}
