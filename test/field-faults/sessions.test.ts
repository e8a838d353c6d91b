import { describe, expect, test } from "vitest";
import { failureOf, say } from "../fixtures/observe.js";
import { rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { modernRequest } from "../support/clients.js";
import { asCaller, openMesh } from "../support/mesh.js";
import { startGateway } from "../support/processes.js";

const withoutStream = ({ req, res }) => req.method === "GET" && res.writeHead(405).end();

test.each([404, 400])("calls that meet %i for a lost session share one handshake and run once", async (lostSession) => {
  const raw = await rawHttp({ lostSession, http: withoutStream });
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });

  raw.sessions.clear();
  const answers = await Promise.all(Array.from({ length: 5 }, () => say(mesh, "raw_whoami")));

  expect(answers.sort()).toEqual([1, 2, 3, 4, 5].map((visit) => `session-2 ${visit}`));
  expect(raw.seen("initialize")).toHaveLength(2);
});

test("a 400 for one request does not cost the session its state", async () => {
  const raw = await rawHttp({ tools: { blocked: ({ res }) => void res.writeHead(400).end("Blocked by a firewall") } });
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });
  await mesh.call("raw_whoami");

  expect((await failureOf(mesh.call("raw_blocked"))).message).toContain("400");

  expect(await say(mesh, "raw_whoami")).toBe("session-1 2");
});

test("a session lasts between calls and refreshes, and is ended on close", async () => {
  const raw = await rawHttp();
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });

  expect(await say(mesh, "raw_whoami")).toBe("session-1 1");
  await mesh.refresh();
  expect(await say(mesh, "raw_whoami")).toBe("session-1 2");
  await mesh.close();
  expect(raw.sessions.size).toBe(0);
});

const STATEFUL = {
  sessions: async () => {
    const raw = await rawHttp();
    return { entry: { url: raw.url }, open: () => [...raw.sessions.keys()] };
  },
  children: async () => {
    const raw = rawStdio();
    return { entry: raw.entry, open: () => raw.running().map(String) };
  },
};

const visit = async (mesh, id) => (await say(asCaller(mesh, id), "raw_whoami")).split(" ");

describe.each(Object.keys(STATEFUL))("callers' %s", (kind) => {
  test.each([
    ["caller", ["1", "1", "2"]],
    ["all", ["1", "2", "3"]],
  ])("with `share: %s` count their visits as %j", async (share, counts) => {
    const mesh = await openMesh({ servers: { raw: { ...(await STATEFUL[kind]()).entry, share } } });

    const visits = [await visit(mesh, "ann"), await visit(mesh, "bob"), await visit(mesh, "ann")];

    expect(visits.map(([, count]) => count)).toEqual(counts);
  });

  test("end when idle, and the operator's own stays", async () => {
    const { entry, open } = await STATEFUL[kind]();
    const mesh = await openMesh({ servers: { raw: { ...entry, idle: "100ms" } } });
    const [own] = await visit(mesh, "local");

    const [anns] = await visit(mesh, "ann");

    expect(anns).not.toBe(own);
    await expect.poll(open).toEqual([own]);
    expect((await visit(mesh, "ann"))[1]).toBe("1");
  });

  test("are capped: the one that was idle longest makes room", async () => {
    const { entry, open } = await STATEFUL[kind]();
    const mesh = await openMesh({ servers: { raw: { ...entry, maxSessions: 2 } } });
    const ids = {};

    for (const id of ["local", "ann", "bob", "ann", "cy"]) [ids[id]] = await visit(mesh, id);

    await expect.poll(open).toEqual([ids.local, ids.ann, ids.cy]);
  });
});

test("a new caller is refused, rather than a busy one cut off, when every session is busy", async () => {
  const raw = await rawHttp();
  const mesh = await openMesh({ servers: { raw: { url: raw.url, maxSessions: 1 } } });
  const busy = failureOf(mesh.as({ id: "ann" }).call("raw_hang"));
  await expect.poll(() => raw.seen("tools/call")).toHaveLength(1);

  const refusal = await failureOf(mesh.as({ id: "bob" }).call("raw_whoami"));

  expect(refusal).toMatchObject({ delivery: "unsent", message: expect.stringContaining("maxSessions") });
  await mesh.close();
  expect(await busy).toMatchObject({ delivery: "unknown" });
});

test("two clients of the gateway that both use request id 1 each get their own reply", async () => {
  // Holds the first call until the second is there, and answers them in the other order.
  const raw = rawStdio({
    tools: {
      pair: async ({ args, session, text, sleep }) => {
        if (session.release) sleep(5).then(session.release);
        else await new Promise((resolve) => (session.release = resolve));
        return text(args.text);
      },
    },
  });
  const gateway = await startGateway({ state: "memory", servers: { raw: raw.entry } });
  const ask = (text) => modernRequest(gateway.url, "tools/call", { name: "raw_pair", arguments: { text } });

  expect(await Promise.all([ask("ann"), ask("bob")])).toMatchObject([
    { id: 1, result: { content: [{ text: "ann" }] } },
    { id: 1, result: { content: [{ text: "bob" }] } },
  ]);
});
