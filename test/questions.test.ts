import { describe, expect, onTestFinished, test, vi } from "vitest";
import { systemClock } from "../src/core/clock.js";
import { deferred } from "../src/core/deferred.js";
import { QUESTION_TTL_MS } from "../src/core/limits.js";
import { ANSWERS_ALL, answerers, answeringClient, subscribe } from "./support/answering.js";
import { ERAS, modernRequest } from "./support/clients.js";
import { fixture } from "./support/files.js";
import { openKit, openMesh, textOf } from "./support/mesh.js";
import { startGateway, startServing } from "./support/processes.js";

const PROTOCOLS = { modern: "mcp", legacy: "mcp-legacy" };
const NAMES = ["Ada", "Bob"];
const transcriptOf = (name) => `${name}, ${name} says, file:///${name}`;

/** An elicitation handler for each name. None answers before all are asked, so that the calls overlap. */
function overlapping() {
  const all = deferred();
  const messages = {};
  const handlerOf = (name) => async (params) => {
    messages[name] = params.message;
    if (Object.keys(messages).length === NAMES.length) all.resolve();
    await all.promise;
    return { action: "accept", content: { name } };
  };
  return { handlerOf, messages };
}

describe.each(ERAS)("a %s server's questions", (serverEra) => {
  const overStdio = { ...fixture("kit-server.js"), protocol: PROTOCOLS[serverEra] };
  const overHttp = async () => ({
    url: (await startServing(fixture("kit-server.js", "http"))).url,
    protocol: PROTOCOLS[serverEra],
  });

  test("reach clients of both eras through the gateway, each client its own", async () => {
    const { url } = await startGateway({ servers: { http: await overHttp(), stdio: overStdio } });
    for (const era of ERAS) {
      const alone = await answeringClient(url, era);
      expect(textOf(await alone.callTool({ name: "stdio_interview" }))).toBe(transcriptOf("Ada"));

      const { handlerOf, messages } = overlapping();
      const interview = async (name) => {
        const client = await answeringClient(url, era, name, { elicitation: handlerOf(name) });
        return textOf(await client.callTool({ name: "http_interview", arguments: { about: name } }));
      };
      expect(await Promise.all(NAMES.map(interview))).toEqual(NAMES.map(transcriptOf));
      expect(messages).toEqual({ Ada: "Who?Ada", Bob: "Who?Bob" });
    }
    const { result } = await modernRequest(url, "tools/call", { name: "http_seen" });
    expect(result.structuredContent.runs).toBe(4);
  });

  test("reach the library's handlers under the caller whose call raised them", async () => {
    const http = await overHttp();
    const servers = { own: overStdio, http, shared: { ...http, share: "all" } };
    let round = overlapping();
    const byCaller =
      (kind) =>
      (params, { caller }) =>
        answerers(caller.id)[kind](params);
    const elicitation = (params, { caller }) => round.handlerOf(caller.id)(params);
    const answer = { elicitation, sampling: byCaller("sampling"), roots: byCaller("roots") };
    const mesh = await openMesh({ servers }, { answer });

    for (const server of Object.keys(servers)) {
      round = overlapping();
      const results = await Promise.all(NAMES.map((id) => mesh.as({ id }).call(`${server}_interview`, { about: id })));
      expect(results.map(textOf)).toEqual(NAMES.map(transcriptOf));
      expect(round.messages).toEqual({ Ada: "Who?Ada", Bob: "Who?Bob" });
    }
  });

  test("end the call when a handler throws, and the server learns nothing of the exception", async () => {
    const elicitation = () => Promise.reject(new Error("secret"));
    const mesh = await openMesh({ servers: { kit: overStdio } }, { answer: { elicitation } });
    const said = await mesh.call("kit_interview").then(textOf, ({ message }) => message);
    expect(said).toContain("handler failed");
    expect(said).not.toContain("secret");
    expect(mesh.logs).toContainEqual(expect.objectContaining({ message: expect.stringContaining("secret") }));
  });
});

test("a legacy child that callers share never has its question put to the wrong caller", async () => {
  const asked = [];
  const elicitation = ({ message }, { caller }) => {
    asked.push([caller.id, message]);
    return { action: "decline" };
  };
  const kit = { ...fixture("kit-server.js"), protocol: "mcp-legacy", share: "all" };
  const mesh = await openMesh({ servers: { kit } }, { answer: { elicitation } });
  const [abort, waiting] = [new AbortController(), deferred()];
  const bystander = mesh.as({ id: "Bob" }).call("kit_wait", {}, { signal: abort.signal, onProgress: waiting.resolve });
  await waiting.promise;

  expect(textOf(await mesh.as({ id: "Ada" }).call("kit_interview"))).toContain("cannot answer");
  expect(asked).toEqual([]);
  abort.abort();
  await expect(bystander).rejects.toMatchObject({ code: "cancelled" });
});

test("a requestState that is changed, foreign or expired is refused", async () => {
  const form = { message: "Sure?", requestedSchema: { type: "object", properties: {} } };
  const run = async (_, { elicit }) => (await elicit(form, "sure")).action;
  const tools = ["a", "b"].map((name) => ({ name, run }));
  const [kit, other] = [await openKit({ tools }), await openKit({ tools })];
  const send = (params, url = kit.url) => modernRequest(url, "tools/call", params, { capabilities: ANSWERS_ALL });
  const first = { name: "a", arguments: { amount: 100 } };
  const begin = async () => {
    const { requestState } = (await send(first)).result;
    return { ...first, requestState, inputResponses: { sure: { action: "accept" } } };
  };
  const next = await begin();
  const [payload, signature] = next.requestState.split(".");
  const inside = JSON.parse(Buffer.from(payload, "base64url").toString());
  const prolonged = Buffer.from(JSON.stringify({ ...inside, expiresAt: 9e15 })).toString("base64url");
  const asLegacy = { jsonrpc: "2.0", id: 1, method: "tools/call", params: { ...next, requestState: inside.state } };

  const refusals = [
    await send({ ...next, requestState: `${prolonged}.${signature}` }),
    await send({ ...next, requestState: inside.state }),
    await send({ ...next, arguments: { amount: 200 } }),
    await send({ ...next, name: "b" }),
    await send(next, other.url),
    await (await fetch(kit.url, { method: "POST", body: JSON.stringify(asLegacy) })).json(),
  ];
  expect(refusals.map(({ error }) => error?.code)).toEqual(Array(6).fill(-32602));
  expect(textOf((await send(next)).result)).toBe("accept");
  expect(textOf((await send(next)).result)).toContain("answered already");

  const late = await begin();
  const now = vi.spyOn(systemClock, "now").mockReturnValue(Date.now() + QUESTION_TTL_MS + 1);
  onTestFinished(() => now.mockRestore());
  expect((await send(late)).error).toMatchObject({ code: -32602, message: expect.stringContaining("expired") });
});

test.each(ERAS)(
  "questions, progress, cancellation and notices cross two gateways that speak %s MCP",
  async (hopEra) => {
    const protocol = PROTOCOLS[hopEra];
    const inner = await startGateway({ servers: { kit: { ...fixture("kit-server.js"), protocol } } });
    const outer = await startGateway({ servers: { hop: { url: inner.url, protocol, namespace: "" } } });
    const clients = await Promise.all(ERAS.map((era) => answeringClient(outer.url, era)));

    for (const [index, client] of clients.entries()) {
      expect(textOf(await client.callTool({ name: "kit_interview" }))).toBe(transcriptOf("Ada"));
      const abort = new AbortController();
      const steps = [];
      const onprogress = (step) => steps.push(step) && abort.abort();
      await expect(client.callTool({ name: "kit_wait" }, { signal: abort.signal, onprogress })).rejects.toThrow();
      expect(steps).toEqual([{ progress: 1, total: 2, message: "waiting" }]);
      const seen = { runs: index + 1, waiting: index + 1, aborted: index + 1 };
      await expect.poll(() => client.callTool({ name: "kit_seen" })).toMatchObject({ structuredContent: seen });
      await subscribe(client, "kit://notes/1");
    }

    await clients[0].callTool({ name: "kit_touch", arguments: { uri: "kit://notes/1" } });
    await clients[0].callTool({ name: "kit_grow" });
    for (const client of clients) {
      await expect.poll(() => client.heard("resources/updated")).toMatchObject([{ uri: "kit://notes/1" }]);
      await expect.poll(() => client.heard("tools/list_changed")).toHaveLength(1);
      expect(textOf(await client.callTool({ name: "kit_new" }))).toBe("fresh");
    }
  },
);
