import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { identity, openAuthority, openMcp, openProtected, openServer, pem } from "./fixtures/guarded-server.js";
import { closedPort } from "./fixtures/raw-servers.js";
import { ERAS } from "./support/clients.js";
import { tempFolder } from "./support/files.js";
import { openMesh, textOf } from "./support/mesh.js";

const ca = pem("ca.crt");
const MACHINE = { grant: "client_credentials", clientId: "robot", clientSecret: "robot-secret" };

const meshOf = (entry) => openMesh({ servers: { crm: entry } });
const statusOf = async (entry) => (await meshOf(entry)).status()[0];
const whoami = async (mesh) => textOf(await mesh.call("crm_whoami"));
const down = (step, words) => ({ state: "down", step, cause: expect.stringContaining(words) });

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/^(https?|no)_proxy$/i.test(name)) vi.stubEnv(name, undefined);
});
afterEach(() => vi.unstubAllEnvs());

describe("TLS", () => {
  test("trusts an own CA only where it is named", async () => {
    const { url } = await openMcp({ tls: identity("server") });
    expect(await whoami(await meshOf({ url, tls: { ca } }))).toBe("anyone");
    expect(await statusOf({ url })).toMatchObject(down("tls", "`tls.ca`"));
  });

  test.each(["TLSv1.2", "TLSv1.3"])("shows a client certificate, and names its lack, over %s", async (maxVersion) => {
    const admit = ({ socket }) => socket.getPeerCertificate().subject.CN;
    const { url } = await openMcp({ admit, tls: { ...identity("server"), ca, requestCert: true, maxVersion } });
    expect(await whoami(await meshOf({ url, tls: { ca, ...identity("client") } }))).toBe("capmesh test client");
    expect((await statusOf({ url, tls: { ca } })).cause).toContain("`tls.cert`");
  });

  test("reports a name mismatch with the certificate's names, and `servername` mends it", async () => {
    const { url } = await openMcp({ tls: identity("elsewhere") });
    expect(await statusOf({ url, tls: { ca } })).toMatchObject(down("tls", "DNS:one.test, DNS:two.test"));
    expect(await statusOf({ url, tls: { ca, servername: "two.test" } })).toMatchObject({ state: "up" });
  });

  test("is verified even with NODE_TLS_REJECT_UNAUTHORIZED=0, for a sign-in too", async () => {
    vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    const authority = await openAuthority({ tls: identity("server") });
    const { url } = await openMcp({ tls: identity("elsewhere") });
    expect(await statusOf({ url })).toMatchObject(down("tls", "not trusted"));
    expect(await statusOf({ url, tls: { ca } })).toMatchObject(down("tls", "one.test"));
    expect(await statusOf({ url: (await openProtected(authority)).url, oauth: MACHINE })).toMatchObject(
      down("login", "not trusted"),
    );
    expect(authority.requests).toEqual([]);
  });

  test("to a server that speaks plain HTTP, or with a key that is not the certificate's, says so", async () => {
    const { url } = await openMcp();
    expect(await statusOf({ url: url.replace("http", "https") })).toMatchObject(down("tls", "speaks https"));
    const tls = { ca, cert: pem("client.crt"), key: pem("server.key") };
    expect(await statusOf({ url: (await openMcp({ tls: identity("server") })).url, tls })).toMatchObject(
      down("tls", "`tls`"),
    );
  });

  test("settings reach the authorization server, but for the server's own name", async () => {
    const authority = await openAuthority({ tls: { ...identity("server"), ca, requestCert: true } });
    const { url } = await openProtected(authority, { tls: identity("elsewhere") });
    const tls = { ca, ...identity("client"), servername: "one.test" };
    expect(await whoami(await meshOf({ url, tls, oauth: MACHINE }))).toBe("robot");
  });
});

describe("a proxy", () => {
  /** It leads every name to loopback, for the user `me`. `asked` holds the targets of its tunnels. */
  async function openProxy({ tls, user = "me:p%40ss" } = {}) {
    const proxy = await openServer(() => ({ status: 400 }), { tls });
    const asked = new Set();
    proxy.on("connect", async ({ url, headers }, socket) => {
      if (headers["proxy-authorization"] !== `Basic ${btoa("me:p@ss")}`) return socket.end("HTTP/1.1 407 No\r\n\r\n");
      asked.add(url);
      const onward = connect(Number(url.split(":")[1]), "127.0.0.1");
      for (const end of [socket, onward])
        end.on("error", () => {}).on("close", () => [socket, onward].map((each) => each.destroy()));
      await once(onward, "connect");
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    });
    vi.stubEnv("HTTPS_PROXY", proxy.origin.replace("//", `//${user}@`));
    return asked;
  }

  test("carries calls and the sign-in, to names that only it knows", async () => {
    const asked = await openProxy();
    const authority = await openAuthority({ tls: identity("server") });
    const server = await openProtected(authority, { tls: identity("server") });
    server.issuer = `https://mcp.test:${authority.port}`;
    const mesh = await meshOf({ url: `https://mcp.test:${server.port}/mcp`, tls: { ca }, oauth: MACHINE });
    expect(await whoami(mesh)).toBe("robot");
    expect([...asked]).toEqual([`mcp.test:${server.port}`, `mcp.test:${authority.port}`]);
  });

  test("is left out for a host in NO_PROXY, whose TLS settings hold", async () => {
    const asked = await openProxy();
    vi.stubEnv("NO_PROXY", "other.test, 127.0.0.1");
    const { url } = await openMcp({ tls: identity("server") });
    expect(await whoami(await meshOf({ url, tls: { ca } }))).toBe("anyone");
    expect([...asked]).toEqual([]);
  });

  test("drops no verification, of the server or of itself", async () => {
    vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    const asked = await openProxy();
    const { url } = await openMcp({ tls: identity("elsewhere") });
    expect(await statusOf({ url })).toMatchObject(down("tls", "not trusted"));
    expect(await statusOf({ url, tls: { ca } })).toMatchObject(down("tls", "DNS:one.test, DNS:two.test"));
    expect(asked.size).toBe(1);
    const askedOfUntrusted = await openProxy({ tls: identity("server") });
    expect(await statusOf({ url, tls: { ca, servername: "one.test" } })).toMatchObject(down("tls", "not trusted"));
    expect(askedOfUntrusted.size).toBe(0);
  });

  test("that refuses, or is not there, is named without its password", async () => {
    const { url } = await openMcp({ tls: identity("server") });
    await openProxy({ user: "me:wrong-password" });
    const refused = await statusOf({ url, tls: { ca } });
    expect(refused).toMatchObject(down("tcp", "The proxy answered 407"));
    expect(JSON.stringify(refused)).not.toContain("wrong-password");
    vi.stubEnv("HTTPS_PROXY", `http://127.0.0.1:${await closedPort()}`);
    expect(await statusOf({ url, tls: { ca } })).toMatchObject(down("tcp", "HTTPS_PROXY"));
  });
});

describe("a Unix socket", () => {
  test("is reached by either spelling, and never through a proxy", async () => {
    vi.stubEnv("HTTP_PROXY", `http://127.0.0.1:${await closedPort()}`);
    const socket = join(tempFolder(), "mcp.sock");
    await openMcp({ socket, admit: (_, { host, pathname }) => host + pathname });
    expect(await whoami(await meshOf({ url: `unix:${socket}` }))).toBe("localhost/mcp");
    expect(await whoami(await meshOf({ url: "http://localhost:81/v2", socket }))).toBe("localhost:81/v2");
  });

  test("that is missing is named", async () => {
    const socket = join(tempFolder(), "mcp.sock");
    expect(await statusOf({ url: `unix:${socket}` })).toMatchObject(down("tcp", "`socket`"));
  });
});

describe.each(ERAS)("headers as a function of the caller, to a %s server", (era) => {
  const admit = ({ headers }) => headers.authorization?.match(/^Bearer (\w+)/)?.[1] ?? { status: 401 };
  const headers = async ({ token }) => (token ? { Authorization: `Bearer ${token}` } : {});

  test("keep sessions, lists and results apart, even with `share: all`", async () => {
    const mesh = await meshOf({ url: (await openMcp({ era, admit })).url, headers, share: "all" });
    const ids = ["ann", "bob", "ann", "bob"];
    const callers = ids.map((id) => mesh.as({ id, token: id }));
    const results = await Promise.all(
      callers.map(async (caller) => (await caller.call("crm_whoami")).structuredContent),
    );
    expect(results.map(({ user }) => user)).toEqual(ids);
    expect(new Set(results.flatMap(({ session }) => session ?? [])).size).toBe(era === "legacy" ? 2 : 0);
    expect(
      callers[0]
        .capabilities()
        .map(({ name }) => name)
        .toSorted(),
    ).toEqual(["crm_erase", "crm_for_ann", "crm_whoami"]);
    await expect(callers[1].call("crm_for_ann")).rejects.toMatchObject({ code: "not_found" });
    expect(mesh.capabilities()).toEqual([]);
  });

  test("are resolved for each call, and open no socket for each token", async () => {
    const server = await openMcp({ era, admit });
    const mesh = await meshOf({ url: server.url, headers });
    for (let turn = 0; turn < 40; turn++) {
      expect(await whoami(mesh.as({ id: `user${turn % 20}`, token: `token${turn}` }))).toBe(`token${turn}`);
    }
    expect(server.sockets.length).toBeLessThan(10);
  });

  test("fail only that caller's call when the function throws", async () => {
    const fails = (caller) => (caller.isLocked ? Promise.reject(new Error("The vault is locked")) : headers(caller));
    const mesh = await meshOf({ url: (await openMcp({ era, admit })).url, headers: fails });
    await expect(whoami(mesh.as({ id: "bob", isLocked: true }))).rejects.toThrow("Cannot get the caller's credentials");
    expect(await whoami(mesh.as({ id: "ann", token: "ann" }))).toBe("ann");
  });
});
