import { generateKeyPairSync, verify } from "node:crypto";
import { expect, test } from "vitest";
import { openAuthority, openProtected, openServer } from "../../../test/fixtures/guarded-server.js";
import { systemClock } from "../../core/clock.js";
import { Authorizer } from "./authorizer.js";

const signIn = ({ origin }, oauth, clock = systemClock, resourceMetadataUrl = `${origin}/resource`) =>
  new Authorizer({ url: `${origin}/mcp`, tls: {}, oauth: { clientId: "robot", ...oauth } }, clock).signIn({
    resourceMetadataUrl,
  });

test.each([
  ["ES256", "ec", { namedCurve: "P-256" }, "sec1"],
  ["RS256", "rsa", { modulusLength: 2048 }, "pkcs1"],
])("signs the client's assertion with %s, told from the key", async (alg, kind, options, type) => {
  const { privateKey, publicKey } = generateKeyPairSync(kind, options);
  const authority = await openAuthority();
  authority.intercept = () => ({ body: { token_type: "Bearer", access_token: "granted" } });
  const grant = await signIn(await openProtected(authority), {
    privateKey: privateKey.export({ type, format: "pem" }),
  });
  expect(grant.tokens.access).toBe("granted");
  const [header, claims, signature] = authority.requests[0].client_assertion.split(".");
  const bytesOf = (part) => Buffer.from(part, "base64url");
  expect(JSON.parse(bytesOf(header))).toMatchObject({ alg });
  expect(JSON.parse(bytesOf(claims))).toMatchObject({ sub: "robot", aud: authority.origin });
  const key = { key: publicKey, dsaEncoding: "ieee-p1363" };
  expect(verify("sha256", Buffer.from(`${header}.${claims}`), key, bytesOf(signature))).toBe(true);
});

test("gives up on a silent server when its time is over", async () => {
  let timeIsOver = () => {};
  const after = (_, action) => {
    timeIsOver = action;
    return { cancel() {} };
  };
  const silent = await openServer(() => new Promise(() => timeIsOver()));
  await expect(signIn(silent, {}, { ...systemClock, after })).rejects.toThrow("did not answer in time");
});

test("reads no reply without end", async () => {
  const talkative = await openServer(() => ({ body: " ".repeat(2 ** 21) }));
  await expect(signIn(talkative, {})).rejects.toThrow("too large");
});

test("is not led by a remote server to plain HTTP on this machine", async () => {
  const local = await openServer(() => ({}));
  await expect(signIn({ origin: "https://mcp.test" }, {}, systemClock, local.origin)).rejects.toThrow("not https");
  expect(local.sockets).toEqual([]);
});
