import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { modernRequest } from "../support/clients.js";
import { writeConfig } from "../support/files.js";
import { openKit, openMesh, textOf } from "../support/mesh.js";
import { capmesh, startGateway } from "../support/processes.js";
import { bank, bearer } from "./bank.js";

const callers = { ann: { key: "ann-key", allow: ["*"] }, bob: { key: "bob-key", allow: ["*"] } };

const basic = (login) => ({ authorization: `Basic ${Buffer.from(login).toString("base64")}` });

const statusAt = async (url, path, headers, method = "GET") =>
  (await fetch(new URL(path, url), { headers, method })).status;

test("a key is taken as Bearer or as the Basic password, and its hash is no key", async () => {
  const hashed = `sha256:${hash("sha256", "new:key")}`;
  const tools = [{ name: "who", effect: "read", run: (_args, { caller }) => caller.id }];
  const { url } = await openKit({ tools, callers: { ...callers, cy: { key: ["old-key", hashed], allow: ["*"] } } });
  const who = async (headers) => {
    const { status, result } = await modernRequest(url, "tools/call", { name: "who" }, { headers });
    return result ? textOf(result) : status;
  };
  expect(await who(bearer("ann-key"))).toBe("ann");
  expect(await who({ authorization: "bearer bob-key" })).toBe("bob");
  expect(await who(basic("bob:ann-key"))).toBe("ann");
  for (const headers of [bearer("old-key"), bearer("new:key"), basic(":new:key")])
    expect(await who(headers)).toBe("cy");
  const wrong = [{}, bearer(""), bearer("ann"), bearer(hashed), bearer(hashed.slice(7)), basic("ann-key:")];
  for (const headers of wrong) expect(await who(headers)).toBe(401);
});

test("once callers exist only the health checks are open, and each token opens only its own paths", async () => {
  const { url, file } = await startGateway({ servers: {}, callers });
  const tokenFor = (purpose) =>
    bearer(readFileSync(join(dirname(file), `.capmesh/${purpose}-token.capmesh`), "utf8").trim());
  const holders = [{}, bearer("ann-key"), tokenFor("metrics"), tokenFor("admin")];
  const expected = {
    "GET /healthz": [200, 200, 200, 200],
    "GET /readyz": [200, 200, 200, 200],
    "GET /mcp": [401, 405, 401, 401],
    "POST /mcp/": [401, 400, 401, 401],
    "DELETE /mcp": [401, 405, 401, 401],
    "GET /nothing": [401, 404, 401, 401],
    "GET /metrics": [401, 401, 200, 401],
    "GET /admin/status": [401, 401, 401, 200],
    "GET /%61dmin/review/": [401, 401, 401, 200],
    "GET /admin/audit": [401, 401, 401, 200],
    "POST /admin/mcp/refresh": [401, 401, 401, 200],
    "POST /admin/review/1/approve": [401, 401, 401, 404],
  };
  for (const [request, statuses] of Object.entries(expected)) {
    const [method, path] = request.split(" ");
    expect(await Promise.all(holders.map((each) => statusAt(url, path, each, method))), request).toEqual(statuses);
  }
});

test("a caller's key is no admin token, even where both have one value", async () => {
  const { url } = await startGateway({ servers: {}, callers }, { env: { CAPMESH_ADMIN_TOKEN: "ann-key" } });
  expect(await statusAt(url, "/admin/status", bearer("ann-key"))).toBe(401);
});

// 192.0.2.1 is reserved for documentation, so nothing could be bound there even if the refusal failed.
test.each([{ host: "192.0.2.1" }, { allowedHosts: ["mesh.example"] }, { allowedOrigins: ["https://app.example"] }])(
  "with no callers, %o is refused with the mend",
  async (listen) => {
    const { code, stderr } = await capmesh(["serve", "--port", "0", "--config", writeConfig({ servers: {}, listen })]);
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining("Configure `callers`") });
    await expect(openKit(listen)).rejects.toThrow("Configure `callers`");
  },
);

test.each([
  [{ ann: { key: "$".concat("{CAPMESH_TEST_UNSET}") } }, "CAPMESH_TEST_UNSET is not set"],
  [{ ann: { key: " " } }, "cannot be empty"],
  [{ ann: { key: "same" }, bob: { key: `sha256:${hash("sha256", "same")}` } }, "has the same key"],
  [{ ann: { key: "k", denny: ["pay"] } }, "deny"],
  [{ ann: { claims: { groups: "tellers" } } }, "needs `oidc`"],
])("the callers %j fail the start", async (callers, message) => {
  await expect(openMesh({ servers: {}, callers })).rejects.toThrow(message);
});

test.each(["", "wrong"])("stdio is not served for the key %j", async (key) => {
  const args = ["serve", "--stdio", "--config", writeConfig({ servers: {}, callers })];
  const { code, stderr } = await capmesh(args, { env: { CAPMESH_KEY: key } });
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining("CAPMESH_KEY") });
});

test("a session belongs to its caller", async () => {
  const { url } = await openKit({ ...bank(), callers });
  const send = (headers, method, request) =>
    fetch(url, { method, headers, body: request && JSON.stringify({ jsonrpc: "2.0", id: 1, method: request }) });
  const opened = await send(bearer("ann-key"), "POST", "initialize");
  const session = { "mcp-session-id": opened.headers.get("mcp-session-id") };
  for (const request of [["POST", "ping"], ["GET"], ["DELETE"]])
    expect((await send({ ...session, ...bearer("bob-key") }, ...request)).status).toBe(404);
  expect((await send(session, "POST", "ping")).status).toBe(401);
  expect((await send({ ...session, ...bearer("ann-key") }, "POST", "ping")).status).toBe(200);
});

test("a task and a requestState belong to their caller, also behind one credential", async () => {
  const upstream = await openKit(bank());
  const { url } = await startGateway({ servers: { bank: { url: upstream.url, namespace: "" } }, callers });
  const capabilities = { elicitation: { form: {} }, extensions: { "io.modelcontextprotocol/tasks": {} } };
  const ask = (who, method, params) =>
    modernRequest(url, method, params, { capabilities, headers: bearer(`${who}-key`) });

  const { taskId } = (await ask("ann", "tools/call", { name: "export" })).result;
  for (const method of ["tasks/get", "tasks/cancel"])
    expect((await ask("bob", method, { taskId })).error.message).toBe("There is no such task.");
  await expect.poll(async () => (await ask("ann", "tasks/get", { taskId })).result.status).toBe("completed");

  const { requestState } = (await ask("ann", "tools/call", { name: "sign" })).result;
  const round = { name: "sign", requestState, inputResponses: { who: { action: "accept", content: { name: "Ann" } } } };
  expect((await ask("bob", "tools/call", round)).error.message).toContain("not issued for this caller");
  expect(textOf((await ask("ann", "tools/call", round)).result)).toBe("signed by Ann");
});

test("a mesh under a role cannot act as the operator", async () => {
  const mesh = await openMesh({ servers: {}, callers });
  expect(() => mesh.as({ id: "ann" })).toThrow("needs a `role`");
  expect(() => mesh.as({ id: "ann", role: "anne" })).toThrow("Did you mean `ann`");
  const ann = mesh.as({ id: "ann", role: "ann" });
  const acts = [
    () => ann.as({ id: "bob", role: "bob" }),
    () => ann.review,
    () => ann.status(),
    () => ann.audit(),
    () => ann.metrics(),
    () => ann.add("more", { command: "none" }),
    () => ann.remove("more"),
  ];
  for (const act of acts) await expect((async () => act())()).rejects.toMatchObject({ code: "denied" });
});

test("a denied server's replica never serves a pooled capability", async () => {
  const open = async (name) => (await openKit({ tools: [{ name: "ocr", effect: "read", run: () => name }] })).url;
  const mesh = await openMesh({
    servers: { cloud: { url: await open("cloud"), namespace: "" }, own: { url: await open("own"), namespace: "" } },
    callers: { careful: { allow: ["ocr", "ocrr"], deny: ["server:cloud"] } },
  });
  const careful = mesh.as({ id: "ann", role: "careful" });
  expect([textOf(await mesh.call("ocr")), textOf(await careful.call("ocr"))]).toEqual(["cloud", "own"]);
  expect(mesh.logs.map(({ message }) => message)).toContainEqual(
    expect.stringContaining("`ocrr` matches no capability"),
  );
  await mesh.remove("own");
  await expect(careful.call("ocr")).rejects.toMatchObject({ code: "denied" });
});
