import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { browserOf, openAuthority, openMcp, openProtected } from "./fixtures/guarded-server.js";
import { ERAS, modernRequest } from "./support/clients.js";
import { tempFolder, writeConfig } from "./support/files.js";
import { openMesh, textOf } from "./support/mesh.js";
import { CLI, capmesh, freePort, start, startGateway } from "./support/processes.js";

const MACHINE = { grant: "client_credentials", clientId: "robot", clientSecret: "robot-secret" };

async function setUp({ era, state = "memory", ...entry } = {}) {
  const authority = await openAuthority();
  const server = await openProtected(authority, { era });
  const config = { servers: { crm: { url: server.url, ...entry } }, state };
  return { authority, server, config, mesh: await openMesh(config) };
}

async function signedIn(options) {
  const all = await setUp(options);
  await all.mesh.login("crm", browserOf("operator"));
  return all;
}

const whoami = async (mesh) => textOf(await mesh.call("crm_whoami"));
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );
const refreshesOf = ({ requests }) => requests.filter(({ grant_type }) => grant_type === "refresh_token");
const namesOf = (mesh) => mesh.capabilities().map(({ name }) => name);

/** Resolves with all that the command printed. */
async function loginByCommand(file, user, ...args) {
  const login = start({ command: process.execPath, args: [CLI, "login", "crm", "--config", file, ...args] });
  await expect.poll(() => login.stdout).toMatch(/http\S+\n/);
  await browserOf(user).open(/http\S+/.exec(login.stdout)[0]);
  expect(await login.exited).toBe(0);
  return login.stdout + login.stderr;
}

describe.each(ERAS)("a %s server", (era) => {
  test("says that it needs a login, holds up no other, and works after it", async () => {
    const { mesh, authority } = await setUp({ era });
    await mesh.add("open", { url: (await openMcp()).url });
    expect(mesh.status()).toMatchObject([
      { state: "down", step: "login", cause: expect.stringContaining("`capmesh login crm`") },
      { state: "up" },
    ]);
    expect(authority.requests).toEqual([]);
    await mesh.login("crm", browserOf("operator"));
    expect(await whoami(mesh)).toBe("operator");
  });

  test("gets each caller's own token, and nobody is shown another's lists", async () => {
    const { mesh } = await signedIn({ era });
    const ann = mesh.as({ id: "ann lee" });
    expect((await failureOf(whoami(ann))).message).toContain("`capmesh login crm --as 'ann lee'`");
    expect(namesOf(ann)).toEqual([]);
    await ann.login("crm", browserOf("ann"));
    expect(await Promise.all([ann, mesh, ann].map(whoami))).toEqual(["ann", "operator", "ann"]);
    expect(namesOf(ann)).toContain("crm_for_ann");
    expect(namesOf(ann)).not.toContain("crm_for_operator");
  });

  test("costs one refresh for five calls that meet an expired token", async () => {
    const { mesh, authority } = await signedIn({ era });
    for (const round of [1, 2]) {
      authority.access.clear();
      expect(await Promise.all(Array(5).fill(mesh).map(whoami))).toEqual(Array(5).fill("operator"));
      expect(refreshesOf(authority)).toHaveLength(round);
    }
  });
});

describe("a login", () => {
  test("outlasts the process, in files that only the owner can read, and stays the operator's", async () => {
    const state = join(tempFolder(), "state");
    const { mesh, config } = await signedIn({ state });
    const paths = [
      state,
      ...readdirSync(state)
        .filter((name) => name !== ".gitignore")
        .map((name) => join(state, name)),
    ];
    expect(paths.length).toBeGreaterThan(1);
    expect(paths.filter((path) => statSync(path).mode & 0o077)).toEqual([]);
    await mesh.close();
    const next = await openMesh(config);
    expect(await whoami(next)).toBe("operator");
    await expect(whoami(next.as({ id: "ann" }))).rejects.toThrow("needs a login");
  });

  test("is not sent to a changed URL, or for another entry", async () => {
    const { mesh, authority, server } = await signedIn();
    const other = await openProtected(authority);
    await mesh.add("twin", { url: server.url });
    await mesh.add("crm", { url: other.url });
    expect(mesh.status().map(({ step }) => step)).toEqual(["login", "login"]);
    expect(other.tokens).toEqual([]);
  });

  test("that one caller lacks costs the others nothing, however often it calls", async () => {
    const { mesh, authority } = await signedIn();
    const ann = mesh.as({ id: "ann" });
    await ann.login("crm", browserOf("ann"));
    for (const known of [authority.access, authority.refresh])
      for (const [token, { user }] of known) if (user === "ann") known.delete(token);
    for (let turn = 0; turn < 12; turn++) await expect(whoami(ann)).rejects.toThrow("--as ann");
    expect(await whoami(mesh)).toBe("operator");
  });

  test("shows a caller more of a server that lists for anyone", async () => {
    const server = Object.assign(await openProtected(await openAuthority()), { guest: "guest" });
    const mesh = await openMesh({ servers: { site: { url: server.url } } });
    const ann = mesh.as({ id: "ann" });
    await ann.login("site", browserOf("ann"));
    expect(namesOf(ann)).toContain("site_for_ann");
    expect(namesOf(mesh)).toContain("site_for_guest");
  });

  test("to a lazy server shows its lists to no other caller after a restart", async () => {
    const { mesh, config } = await signedIn({ state: tempFolder(), lazy: true });
    expect(await whoami(mesh)).toBe("operator");
    await mesh.close();
    const ann = (await openMesh(config)).as({ id: "ann" });
    await ann.ready();
    expect(namesOf(ann)).toEqual([]);
  });

  test("replaces the last one at once", async () => {
    const { mesh } = await signedIn();
    await mesh.login("crm", browserOf("successor"));
    expect(await whoami(mesh)).toBe("successor");
  });

  test("serves every caller with `shared`, and no caller can replace it", async () => {
    const ann = (await signedIn({ oauth: { shared: true } })).mesh.as({ id: "ann" });
    await expect(ann.login("crm", browserOf("ann"))).rejects.toThrow("only the operator");
    expect(await whoami(ann)).toBe("operator");
  });

  test("goes beside the headers of a function", async () => {
    const { mesh } = await signedIn({ headers: ({ id }) => ({ "x-user": id }) });
    expect(await whoami(mesh)).toBe("operator");
  });

  test("asks for the old scopes and those that a call lacked", async () => {
    const { mesh, authority } = await signedIn();
    await expect(mesh.call("crm_erase")).rejects.toThrow(/needs more access \(write\).*capmesh login crm/);
    expect(await whoami(mesh)).toBe("operator");
    await mesh.login("crm", browserOf("operator"));
    expect([...authority.access.values()].map(({ scope }) => scope)).toEqual(["read", "read write"]);
    expect(textOf(await mesh.call("crm_erase"))).toBe("operator");
  });

  test("takes only the answer with its own state, on the port that is set", async () => {
    const callbackPort = await freePort();
    const { mesh, authority } = await setUp({ oauth: { callbackPort } });
    const callback = `http://127.0.0.1:${callbackPort}/callback`;
    const open = async (url) => {
      expect((await fetch(`${callback}?code=stray&state=other`)).status).toBe(400);
      await fetch(`${callback}?error=access_denied&state=${new URL(url).searchParams.get("state")}`);
    };
    await expect(mesh.login("crm", { open })).rejects.toThrow("`access_denied`");
    expect(authority.requests).toEqual([]);
    await expect(fetch(callback)).rejects.toThrow();
  });

  test("opens nothing but a web page", async () => {
    const { mesh, authority } = await setUp();
    authority.metadata = { authorization_endpoint: "file:///nowhere" };
    await expect(mesh.login("crm", { open: () => expect.unreachable() })).rejects.toThrow("not https");
  });

  test.each([{ oauth: false }, { headers: { Authorization: "Bearer wrong-token" } }])(
    "is not offered with %j",
    async (entry) => {
      const { mesh } = await setUp(entry);
      expect(mesh.status()[0]).toMatchObject({ step: "login", cause: expect.not.stringContaining("capmesh login") });
      await expect(mesh.login("crm", browserOf("operator"))).rejects.toThrow("Cannot sign in");
    },
  );

  test("by the command can be for one caller, of a required server", async () => {
    const { mesh, server, config } = await setUp({ state: tempFolder() });
    await loginByCommand(
      writeConfig({ ...config, servers: { crm: { url: server.url, required: true } } }),
      "ann",
      "--as",
      "ann",
    );
    expect(await whoami(mesh.as({ id: "ann" }))).toBe("ann");
    await expect(whoami(mesh)).rejects.toThrow("needs a login");
  });

  test("by the command reaches a gateway that is running", async () => {
    const { config, authority } = await setUp();
    const gateway = await startGateway({ servers: config.servers });
    const call = () => modernRequest(gateway.url, "tools/call", { name: "crm_whoami" });
    let printed = "";
    for (const user of ["operator", "successor"]) {
      printed += await loginByCommand(gateway.file, user);
      await expect.poll(async () => (await call()).result?.content[0].text).toBe(user);
    }
    printed += gateway.stdout + gateway.stderr;
    expect(authority.secrets.filter((secret) => printed.includes(secret))).toEqual([]);
    expect(await capmesh(["login", "crn", "--config", gateway.file])).toMatchObject({ code: 2 });
  });
});

describe("a refresh", () => {
  test("is made once for two processes", async () => {
    const state = tempFolder();
    const { mesh, config, authority, server } = await signedIn({ state });
    const gateway = await startGateway(config, { file: writeConfig(config) });
    const [stale] = authority.access.keys();
    server.tokens.length = 0;
    authority.access.clear();
    // It is held back until both processes have met the expired token.
    authority.intercept = () =>
      expect
        .poll(() => server.tokens.filter((token) => token === stale).length)
        .toBeGreaterThan(5)
        .then(() => {});
    const there = modernRequest(gateway.url, "tools/call", { name: "crm_whoami" }).then(({ result }) => textOf(result));
    expect(await Promise.all([there, ...Array(5).fill(mesh).map(whoami)])).toEqual(Array(6).fill("operator"));
    expect(refreshesOf(authority)).toHaveLength(1);
  });

  test("keeps the old refresh token if no new one comes", async () => {
    const { mesh, authority } = await signedIn();
    authority.rotates = false;
    for (const _ of [1, 2]) {
      authority.access.clear();
      expect(await whoami(mesh)).toBe("operator");
    }
    const [first, second] = refreshesOf(authority);
    expect(second.refresh_token).toBe(first.refresh_token);
  });

  test("comes before the request where the token's time is over", async () => {
    const { mesh, authority, server } = await setUp();
    authority.lifetime = -1;
    await mesh.login("crm", browserOf("operator"));
    expect(await whoami(mesh)).toBe("operator");
    expect(server.tokens).not.toContain([...authority.access.keys()][0]);
  });

  test("that is refused asks for a login, and is not tried again", async () => {
    const { mesh, authority } = await signedIn();
    authority.access.clear();
    authority.refresh.clear();
    for (const _ of [1, 2]) await expect(whoami(mesh)).rejects.toThrow("capmesh login crm");
    expect(refreshesOf(authority)).toHaveLength(1);
  });

  test.each([
    ["an outage", (token) => ({ status: 503, body: `Cannot take ${token}` })],
    ["an error", (token) => ({ status: 400, body: { error: "temporarily_unavailable", error_description: token } })],
    ["a reply that is not JSON", (token) => ({ body: token })],
  ])("that meets %s shows no token and loses none", async (_, reply) => {
    const { mesh, authority } = await signedIn();
    authority.access.clear();
    authority.intercept = ({ refresh_token }) => reply(refresh_token);
    const error = await failureOf(whoami(mesh));
    expect(error).toMatchObject({ delivery: "unsent", message: expect.stringContaining("The sign-in failed") });
    const shown = JSON.stringify([error.fault, mesh.logs, mesh.status()]);
    expect(authority.secrets.filter((secret) => shown.includes(secret.slice(0, 8)))).toEqual([]);
    authority.intercept = undefined;
    await mesh.refresh();
    expect(await whoami(mesh)).toBe("operator");
  });

  test("ends in a login where the server refuses every token, and repeats it", async () => {
    const { mesh, authority, server } = await signedIn();
    server.refusesAll = true;
    const { message } = await failureOf(whoami(mesh));
    expect(message).toContain("capmesh login crm");
    expect(authority.secrets.filter((secret) => message.includes(secret))).toEqual([]);
  });

  test("that gets no answer does not hold up a close", async () => {
    const { mesh, authority } = await signedIn();
    authority.access.clear();
    authority.intercept = () => new Promise(() => {});
    const call = failureOf(whoami(mesh));
    await expect.poll(() => refreshesOf(authority)).toHaveLength(1);
    await mesh.close();
    expect(await call).toMatchObject({ delivery: "unsent" });
  });
});

describe("client credentials", () => {
  test("are one identity for all callers, renewed and widened with no person", async () => {
    const { mesh, authority } = await setUp({ oauth: MACHINE });
    const callers = ["ann", "bob"].map((id) => mesh.as({ id }));
    expect(await Promise.all(callers.map(whoami))).toEqual(["robot", "robot"]);
    authority.access.clear();
    expect(await Promise.all(callers.map(whoami))).toEqual(["robot", "robot"]);
    expect(textOf(await mesh.call("crm_erase"))).toBe("robot");
    expect(authority.requests.map(({ scope }) => scope)).toEqual(["read", "read", "read write"]);
  });

  test("that are wrong are reported, and not tried over and over", async () => {
    const { mesh, authority } = await setUp({ oauth: { ...MACHINE, clientSecret: "wrong" } });
    const tries = authority.requests.length;
    await mesh.refresh();
    expect(mesh.status()[0]).toMatchObject({ step: "login", cause: expect.stringContaining("`invalid_client`") });
    expect(authority.requests).toHaveLength(tries);
  });

  test("go only to the issuer that is set, or else to the first that took them", async () => {
    const { mesh, authority, server } = await setUp({ oauth: MACHINE });
    const other = await openAuthority();
    server.issuer = other.origin;
    authority.access.clear();
    await expect(whoami(mesh)).rejects.toThrow("set `oauth.issuer`");
    await mesh.add("pinned", { url: server.url, oauth: { ...MACHINE, issuer: authority.origin } });
    expect(mesh.status()[1].cause).toContain("set `oauth.issuer`");
    expect(other.requests).toEqual([]);
  });
});
