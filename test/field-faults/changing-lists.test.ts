import { expect, test } from "vitest";
import { statusOf, toolsOf } from "../fixtures/observe.js";
import { rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { ERAS, modernRequest } from "../support/clients.js";
import { fixture } from "../support/files.js";
import { openMesh } from "../support/mesh.js";
import { start, startGateway } from "../support/processes.js";

const CHANGED = "notifications/tools/list_changed";
const listOf = (...names) => ({ tools: names.map((name) => ({ name, inputSchema: { type: "object" } })) });

test("pages are followed up to a cursor that repeats, and our clients get one page", async () => {
  const pages = { first: { ...listOf("a", "b"), nextCursor: "2" }, 2: { ...listOf("c"), nextCursor: "3" } };
  const list = ({ params }) => pages[params.cursor ?? "first"] ?? { ...listOf("d"), nextCursor: "3" };
  const raw = await rawHttp({ methods: { "tools/list": list } });
  const gateway = await startGateway({ state: "memory", servers: { raw: { url: raw.url } } });

  const { result } = await modernRequest(gateway.url, "tools/list");

  expect(result.tools.map(({ name }) => name)).toEqual(["raw_a", "raw_b", "raw_c", "raw_d"]);
  expect(result).not.toHaveProperty("nextCursor");
  expect(raw.seen("tools/list")).toHaveLength(3);
});

test.each([
  ["ignores the cursor", () => ({ ...listOf("a"), nextCursor: "more" })],
  [
    "ends with an empty cursor that it then refuses",
    ({ params }) =>
      params.cursor === undefined
        ? { ...listOf("a"), nextCursor: "" }
        : Promise.reject({ code: -32602, message: "Invalid cursor" }),
  ],
])("a server that %s has each tool listed once", async (_, list) => {
  const raw = await rawHttp({ methods: { "tools/list": list } });

  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });

  expect(statusOf(mesh).replicas).toMatchObject([{ state: "up", tools: 1, setAside: [] }]);
});

test.each(ERAS)("a %s server's changed list is fetched again, and our clients are told", async (era) => {
  let list = listOf("old");
  const raw = await rawHttp({ era, methods: { "tools/list": () => list } });
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });
  const heard = [];
  mesh.watch(({ method }) => heard.push([method, toolsOf(mesh)]));

  list = listOf("new");
  raw.announce(CHANGED);

  await expect.poll(() => heard).toEqual([[CHANGED, ["raw_new"]]]);
});

test("a listing during which the list changes is dropped", async () => {
  const raw = rawStdio({
    methods: {
      "tools/list": ({ session, announce }) => {
        const name = ["first", "outdated"][session.visits++] ?? "newest";
        if (name === "outdated") announce("notifications/tools/list_changed");
        return { tools: [{ name, inputSchema: { type: "object" } }] };
      },
    },
  });
  const mesh = await openMesh({ servers: { raw: raw.entry } });
  const shown = [];
  mesh.watch(() => shown.push(toolsOf(mesh)));

  await mesh.refresh();

  expect(shown).toEqual([["raw_newest"]]);
});

test("a server that announces a change in every listing is still served", async () => {
  const list = ({ send }) => send({ method: CHANGED }) ?? listOf("a");
  const raw = await rawHttp({ methods: { "tools/list": list } });

  expect(toolsOf(await openMesh({ servers: { raw: { url: raw.url } } }))).toEqual(["raw_a"]);
});

test("a list that changes in one caller's session changes for that caller alone", async () => {
  const raw = await rawHttp({
    methods: { "tools/list": ({ session }) => (session.isAdmin ? listOf("login", "purge") : listOf("login")) },
    tools: {
      login({ session, send, text }) {
        session.isAdmin = true;
        return send({ method: CHANGED }) ?? text("welcome");
      },
    },
  });
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });

  await mesh.as({ id: "ann" }).call("raw_login");

  await expect.poll(() => toolsOf(mesh.as({ id: "ann" }))).toEqual(["raw_login", "raw_purge"]);
  expect(toolsOf(mesh.as({ id: "bob" }))).toEqual(["raw_login"]);
});

test("memory stays flat over 10,000 refreshes of a list that is new each time", { timeout: 180_000 }, async () => {
  const raw = rawStdio({
    methods: {
      "tools/list": ({ session }) => {
        const name = `tool${session.visits++}`;
        return { tools: [{ name, inputSchema: { type: "object", properties: { [name]: { type: "string" } } } }] };
      },
    },
  });
  const { command, args } = fixture("changing-lists.js", JSON.stringify(raw.entry), "10000");

  const script = start({ command, args: ["--expose-gc", ...args] });

  expect(await script.exited, script.stderr).toBe(0);
  const { before, after, notices } = JSON.parse(script.stdout);
  expect(notices).toBe(15_000);
  expect(after - before).toBeLessThan(2 ** 20);
});
