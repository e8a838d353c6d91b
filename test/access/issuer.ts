import { once } from "node:events";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { onTestFinished } from "vitest";

export const AUDIENCE = "https://mesh.example/mcp";

/** An OIDC issuer on loopback, for the running test. While `isDown`, it answers 500. */
export async function openIssuer() {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = [{ ...(await exportJWK(publicKey)), kid: "1" }];
  const server = createServer(({ url }, response) => {
    const body = url === "/keys" ? { keys } : { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` };
    response.writeHead(issuer.isDown ? 500 : 200, { connection: "close" }).end(JSON.stringify(body));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  const token = (claims, key = privateKey, alg = "ES256") =>
    new SignJWT({ iss: url, aud: AUDIENCE, sub: "ann", groups: ["tellers"], exp: inSeconds(600), ...claims })
      .setProtectedHeader({ alg, kid: "1" })
      .sign(key);
  const issuer = { url, token, isDown: false };
  return issuer;
}

export const inSeconds = (seconds) => Math.floor(Date.now() / 1000) + seconds;
