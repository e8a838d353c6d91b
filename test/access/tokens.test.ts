import { generateKeyPair, UnsecuredJWT } from "jose";
import { expect, test } from "vitest";
import { modernRequest } from "../support/clients.js";
import { openKit, textOf } from "../support/mesh.js";
import { startGateway } from "../support/processes.js";
import { bank, bearer, faultOf } from "./bank.js";
import { AUDIENCE, inSeconds, openIssuer } from "./issuer.js";

const callers = {
  auditor: { claims: { "realm_access.roles": "audit", scope: "mcp:read" }, allow: ["report"] },
  teller: { claims: { groups: "tellers" }, allow: ["pay", "account.balance"], rate: "3/h" },
};

async function open() {
  const issuer = await openIssuer();
  const oidc = { issuer: issuer.url, audience: AUDIENCE, scopes: ["mcp:read", "mcp:write"] };
  const { url } = await openKit({ ...bank(), callers, oidc });
  return { issuer, url, list: (token) => modernRequest(url, "tools/list", {}, { headers: bearer(token) }) };
}

test("a token is taken only from the issuer, for this audience, and in its time", async () => {
  const { issuer, list } = await open();
  const claims = { iss: issuer.url, aud: AUDIENCE, sub: "ann", groups: ["tellers"], exp: inSeconds(600) };
  const refused = {
    "another issuer": issuer.token({ iss: "https://other.example" }),
    "another audience": issuer.token({ aud: "https://other.example/mcp" }),
    "no audience": issuer.token({ aud: undefined }),
    expired: issuer.token({ exp: inSeconds(-1) }),
    "no expiry": issuer.token({ exp: undefined }),
    "not yet valid": issuer.token({ nbf: inSeconds(300) }),
    "no subject": issuer.token({ sub: undefined }),
    "another key": issuer.token({}, (await generateKeyPair("ES256")).privateKey),
    "a shared secret": issuer.token({}, new Uint8Array(32), "HS256"),
    unsigned: new UnsecuredJWT(claims).encode(),
    "no token at all": "a.b.c",
  };
  for (const [why, token] of Object.entries(refused)) {
    const { status, headers } = await list(await token);
    expect(status, why).toBe(401);
    expect(headers.get("www-authenticate"), why).toContain('error="invalid_token"');
  }
  expect((await list(await issuer.token({ aud: ["other", AUDIENCE] }))).status).toBe(200);
});

test("a token that was taken is refused once it expires", async () => {
  const { issuer, list } = await open();
  const token = await issuer.token({ exp: inSeconds(2) });
  await expect.poll(async () => (await list(token)).error?.message).toContain("expired");
});

test("claims lead to the first entry that they match in full, or to none", async () => {
  const { issuer, list } = await open();
  const toolsFor = async (claims) => (await list(await issuer.token(claims))).result.tools.map(({ name }) => name);
  const audit = { realm_access: { roles: ["audit"] } };
  expect(await toolsFor({ ...audit, scope: "openid mcp:read" })).toEqual(["report"]);
  expect(await toolsFor(audit)).toContain("pay");
  const { status, headers } = await list(await issuer.token({ groups: ["guests"], role: "teller" }));
  expect(status).toBe(403);
  expect(headers.get("www-authenticate")).toContain('error="insufficient_scope"');
});

test("an issuer that is down makes no token invalid, and is asked again", async () => {
  const { issuer, list } = await open();
  const token = await issuer.token();
  issuer.isDown = true;
  expect((await list(token)).status).toBe(503);
  issuer.isDown = false;
  await expect.poll(async () => (await list(token)).status).toBe(200);
});

test("a client is told where to get a token", async () => {
  const { issuer, url } = await open();
  const { status, headers } = await modernRequest(url, "tools/list");
  expect(status).toBe(401);
  expect(headers.get("www-authenticate")).toBe(
    'Bearer resource_metadata="https://mesh.example/.well-known/oauth-protected-resource/mcp", scope="mcp:read mcp:write"',
  );
  for (const path of ["/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"]) {
    const metadata = await (await fetch(new URL(path, url))).json();
    expect(metadata).toMatchObject({ resource: AUDIENCE, authorization_servers: [issuer.url] });
  }
});

test("two users with one role have their own keys and rates, and no token goes upstream", async () => {
  const issuer = await openIssuer();
  // It would refuse a user's token.
  const upstream = await openKit({ ...bank(), callers: { gateway: { key: "gateway-key", allow: ["*"] } } });
  const { url } = await startGateway({
    servers: { bank: { url: upstream.url, namespace: "", headers: bearer("gateway-key") } },
    oidc: { issuer: issuer.url, audience: AUDIENCE },
    callers,
  });
  const pay = async (sub) => {
    const headers = { ...bearer(await issuer.token({ sub })), "idempotency-key": "k" };
    const { result } = await modernRequest(url, "tools/call", { name: "pay" }, { headers });
    return faultOf(result)?.code ?? textOf(result);
  };
  const answers = [];
  for (const user of ["ann", "bob", "ann", "ann", "ann", "bob"]) answers.push(await pay(user));
  expect(answers).toEqual(["pay #1", "pay #2", "pay #1", "pay #1", "rate_limited", "pay #2"]);
});
