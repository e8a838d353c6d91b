import { describe, expect, test } from "vitest";
import { rawHttp, rawStdio } from "../fixtures/raw-servers.js";
import { ERAS } from "../support/clients.js";
import { asCaller, openMesh } from "../support/mesh.js";

const UPDATED = "notifications/resources/updated";
const SUBSCRIBABLE = { resources: { subscribe: true } };

test.each(ERAS)("a subscription moves to the %s server that replaces its own, and still ends", async (era) => {
  const [old, next] = await Promise.all([1, 2].map(() => rawHttp({ era, capabilities: SUBSCRIBABLE })));
  const mesh = await openMesh({ servers: { raw: { url: old.url } } });
  const updates = [];
  const stop = await mesh.subscribe("note://a", (uri) => updates.push(uri));

  await mesh.add("raw", { url: next.url });
  const announced = () => next.announce(UPDATED, { uri: "note://a" }) ?? updates;
  await expect.poll(announced).toContain("note://a");

  stop();
  await mesh.add("raw", { url: old.url });
  const subscribing = (await mesh.audit()).filter(({ method }) => method === "resources/subscribe");
  expect(subscribing).toHaveLength(2);
});

describe("a subscription survives the restart", () => {
  test.each([
    ["legacy", 404, "local"],
    ["legacy", 400, "ann"],
    ["modern", 404, "local"],
  ])("of a %s server over HTTP (%i for a lost session, caller %s)", async (era, lostSession, id) => {
    const script = { era, lostSession, capabilities: SUBSCRIBABLE };
    const old = await rawHttp(script);
    const mesh = await openMesh({ servers: { raw: { url: old.url } } });
    const updates = [];
    await asCaller(mesh, id).subscribe("note://a", (uri) => updates.push(uri));

    await old.stop();
    const raw = await rawHttp({ ...script, port: old.port });
    const renewals = () => raw.seen(era === "modern" ? "subscriptions/listen" : "resources/subscribe");
    await expect.poll(() => JSON.stringify(renewals().map(({ params }) => params))).toContain("note://a");
    raw.announce(UPDATED, { uri: "note://other" });
    raw.announce(UPDATED, { uri: "note://a" });

    await expect.poll(() => updates).toEqual(["note://a"]);
  });

  test.each(ERAS)("of a %s child", async (era) => {
    const raw = rawStdio({
      era,
      capabilities: { resources: { subscribe: true, listChanged: true } },
      tools: {
        touch: ({ announce, text }) => announce("notifications/resources/updated", { uri: "note://a" }) ?? text(""),
      },
    });
    const mesh = (await openMesh({ servers: { raw: raw.entry } })).as({ id: "ann" });
    const updates = [];
    await mesh.subscribe("note://a", (uri) => updates.push(uri));
    await mesh.call("raw_touch");
    const subscribed = () =>
      raw
        .seen(era === "modern" ? "subscriptions/listen" : "resources/subscribe")
        .filter(({ params }) => JSON.stringify(params).includes("note://a"));

    process.kill(subscribed()[0].pid, "SIGKILL");
    await expect.poll(subscribed).toHaveLength(2);
    await mesh.call("raw_touch");

    expect(updates).toEqual(["note://a", "note://a"]);
  });
});

test("a modern server is left with one stream, however subscriptions come and go", async () => {
  const raw = await rawHttp({ era: "modern", capabilities: SUBSCRIBABLE });
  const mesh = await openMesh({ servers: { raw: { url: raw.url } } });
  const open = () => raw.seen("subscriptions/listen").flatMap(({ res, params }) => (res.closed ? [] : params));

  const ends = await Promise.all(["a", "b", "c"].map((name) => mesh.subscribe(`note://${name}`, () => {})));
  ends[0]();
  await expect.poll(open).toMatchObject([{ notifications: { resourceSubscriptions: ["note://b", "note://c"] } }]);

  for (const end of ends) end();
  await expect.poll(open).toEqual([]);
});

describe("two servers that offer the same", () => {
  async function twins() {
    const serverNamed = async (name, variable) => {
      const { url } = await rawHttp({
        capabilities: { resources: {}, prompts: {} },
        methods: {
          "resources/list": () => ({ resources: ["doc://readme", `doc://${name}`].map((uri) => ({ name, uri })) }),
          "resources/templates/list": () => ({
            resourceTemplates: ["user://{id}", `file:///{${variable}}`].map((uriTemplate) => ({ name, uriTemplate })),
          }),
          "resources/read": ({ params: { uri } }) => ({ contents: [{ uri, text: `${name} read ${uri}` }] }),
          "prompts/list": () => ({ prompts: [{ name: "greet" }] }),
          "prompts/get": ({ params }) => ({ description: `${name} got ${params.name}`, messages: [] }),
        },
      });
      return { url };
    };
    return openMesh({ servers: { a: await serverNamed("a", "path"), b: await serverNamed("b", "file") } });
  }

  test("resource have it shown under their namespaces, and the others as they are", async () => {
    const mesh = await twins();

    const uris = mesh.resources().map(({ uri }) => uri);

    expect(uris).toEqual(["capmesh://a/doc://readme", "doc://a", "capmesh://b/doc://readme", "doc://b"]);
    expect(await Promise.all(uris.map(async (uri) => (await mesh.readResource(uri)).contents[0]))).toEqual(
      ["a read doc://readme", "a read doc://a", "b read doc://readme", "b read doc://b"].map((text, index) => ({
        uri: uris[index],
        text,
      })),
    );
    await expect(mesh.readResource("doc://readme")).rejects.toThrow(
      "capmesh://a/doc://readme, capmesh://b/doc://readme",
    );
  });

  test("template, whatever its variables are called, each get their own reads", async () => {
    const mesh = await twins();

    const uris = mesh.resourceTemplates().map(({ uriTemplate }) => uriTemplate.replace(/\{\w+\}/, "7"));

    expect(await Promise.all(uris.map(async (uri) => (await mesh.readResource(uri)).contents[0].text))).toEqual([
      "a read user://7",
      "a read file:///7",
      "b read user://7",
      "b read file:///7",
    ]);
  });

  test("prompt each get their own requests", async () => {
    const mesh = await twins();

    expect(mesh.prompts().map(({ name }) => name)).toEqual(["a_greet", "b_greet"]);
    expect(await mesh.getPrompt("b_greet")).toMatchObject({ description: "b got greet" });
  });
});
