import { createSocket } from "node:dgram";
import dns from "node:dns";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { openMesh, textOf } from "../support/mesh.js";
import { kill, openStage, replicasOf, times } from "./stage.js";

const HEADER_BYTES = 12;
const TYPE_A = 1;

function replyTo(query, { addresses, ttl }) {
  const end = query.indexOf(0, HEADER_BYTES) + 5;
  const answers = (query.readUInt16BE(end - 4) === TYPE_A ? addresses : []).map((address) =>
    Buffer.from([0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, ttl >> 8, ttl & 255, 0, 4, ...address.split(".")]),
  );
  const header = Buffer.from([query[0], query[1], 0x81, 0x80, 0, 1, 0, answers.length, 0, 0, 0, 0]);
  return Buffer.concat([header, query.subarray(HEADER_BYTES, end), ...answers]);
}

/** The only name server of this process, for the running test. It answers from `zone`. */
async function serveNames(zone) {
  const socket = createSocket("udp4").bind(0, "127.0.0.1");
  await once(socket, "listening");
  socket.on("message", (query, { port, address }) => {
    socket.send(replyTo(query, zone), port, address);
  });
  const own = [`127.0.0.1:${socket.address().port}`];
  dns.setServers(own);
  expect(dns.promises.getServers()).toEqual(own);
  // The system's resolver and a proxy would each take the name elsewhere.
  const notFound = Object.assign(new Error("getaddrinfo ENOTFOUND"), { code: "ENOTFOUND", syscall: "getaddrinfo" });
  vi.spyOn(dns.promises, "lookup").mockRejectedValue(notFound);
  vi.spyOn(dns, "lookup").mockImplementation((name, ...rest) =>
    process.nextTick(rest.at(-1), ...(name === "127.0.0.1" ? [null, name, 4] : [notFound])),
  );
  for (const name of ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"]) vi.stubEnv(name, "");
  onTestFinished(() => void socket.close());
  return zone;
}

/** Servers a, b and c on one port of 127.0.0.2, 127.0.0.3 and 127.0.0.4, and a mesh that knows only their name. */
async function headlessService(records) {
  const zone = await serveNames(records);
  const stage = openStage();
  const a = await stage.plain("a", { host: "127.0.0.2" });
  await Promise.all([
    stage.plain("b", { host: "127.0.0.3", port: a.port }),
    stage.plain("c", { host: "127.0.0.4", port: a.port }),
  ]);
  const mesh = await openMesh({ servers: { s: { url: `http://ocr.svc.test:${a.port}/mcp`, dns: true } } });
  const whoAnswer = async (args) => [...new Set((await times(40, () => mesh.call("s_read", args))).map(textOf))].sort();
  return { zone, stage, a, mesh, whoAnswer };
}

test("each address is a replica, followed on its TTL, with no call lost", async () => {
  const { zone, stage, mesh, whoAnswer } = await headlessService({ addresses: ["127.0.0.2", "127.0.0.3"], ttl: 1 });
  const running = whoAnswer({ id: "1", until: "go" });
  await expect.poll(() => new Set(stage.arrivals("1")).size).toBe(2);
  zone.addresses = ["127.0.0.4", "127.0.0.3"];
  await expect.poll(whoAnswer).toEqual(["b", "c"]);
  expect(replicasOf(mesh)).toHaveLength(2);
  stage.open("go");
  expect(await running).toEqual(["a", "b"]);
});

test("a lost connection asks again before the TTL is over", async () => {
  const { zone, a, whoAnswer } = await headlessService({ addresses: ["127.0.0.2"], ttl: 300 });
  expect(await whoAnswer()).toEqual(["a"]);
  zone.addresses = ["127.0.0.3"];
  await kill(a);
  await expect.poll(whoAnswer).toEqual(["b"]);
});

test("an empty answer takes no replica away", async () => {
  const { zone, whoAnswer } = await headlessService({ addresses: ["127.0.0.2", "127.0.0.3"], ttl: 1 });
  zone.addresses = [];
  await expect.poll(() => dns.promises.lookup).toHaveBeenCalled();
  expect(await whoAnswer()).toEqual(["a", "b"]);
});

test("a name that has no address at the start is served once it has", async () => {
  const { zone, mesh, whoAnswer } = await headlessService({ addresses: [], ttl: 1 });
  expect(mesh.status()).toMatchObject([{ state: "down", step: "dns" }]);
  zone.addresses = ["127.0.0.4"];
  await expect.poll(whoAnswer).toEqual(["c"]);
});
