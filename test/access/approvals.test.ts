import { expect, test } from "vitest";
import { answerers } from "../support/answering.js";
import { modernRequest } from "../support/clients.js";
import { openKit, openMesh, textOf } from "../support/mesh.js";
import { capmesh, freePort, startGateway } from "../support/processes.js";
import { bank, bearer, faultOf } from "./bank.js";

const rules = { allow: ["*"], approve: ["*"], permissions: ["filesystem:read"] };
const callers = { ann: { key: "ann-key", ...rules }, bob: { key: "bob-key", ...rules } };
const env = { CAPMESH_ADMIN_TOKEN: "admin-token" };

async function openGateway() {
  const ran = [];
  const { url } = await openKit(bank(ran));
  const gateway = await startGateway({ servers: { bank: { url, namespace: "" } }, callers }, { env });
  return { ran, gateway, review: (...args) => capmesh(["review", ...args, "--config", gateway.file]) };
}

async function pay({ url }, args, who = "ann") {
  const headers = bearer(`${who}-key`);
  const { result } = await modernRequest(url, "tools/call", { name: "pay", arguments: args }, { headers });
  return faultOf(result) ?? { code: "ok" };
}

const admin = ({ url }, path, body) =>
  fetch(new URL(`/admin/${path}`, url), { method: body ? "POST" : "GET", headers: bearer("admin-token"), body });

/** Ann's mesh in front of the bank, and the operator's desk. */
async function openLibrary({ kit, config, options } = {}) {
  const ran = [];
  const upstream = await openKit({ ...bank(ran), ...kit });
  const mesh = await openMesh({ servers: { bank: { url: upstream.url, namespace: "" } }, callers, ...config }, options);
  const ann = mesh.as({ id: "ann", role: "ann" });
  const refusal = (...call) => ann.call(...call).then(expect.unreachable, (error) => error);
  return { ran, upstream, ann, refusal, review: mesh.review };
}

test("the command line decides on the exact arguments, and the decision survives a restart", async () => {
  const { ran, gateway, review } = await openGateway();
  const args = { amount: 100, to: "shop\u202e" };
  const { code, id } = await pay(gateway, args);
  expect(code).toBe("approval_required");
  expect(await pay(gateway, { to: args.to, amount: 100 })).toMatchObject({ id });
  gateway.child.kill("SIGKILL");
  await gateway.exited;

  const listed = JSON.parse((await review("list", "--json")).stdout);
  expect(listed).toMatchObject([{ id, kind: "approval", caller: "ann", capability: "pay", arguments: args }]);
  expect((await review("list")).stdout).toContain('"to": "shop\\u202e"');
  expect((await review("approve", id)).code).toBe(0);
  expect((await review("approve", id)).code).toBe(1);

  const again = await startGateway(undefined, { file: gateway.file });
  expect((await pay(again, args, "bob")).code).toBe("approval_required");
  expect((await pay(again, { ...args, amount: 200 })).code).toBe("approval_required");
  expect((await pay(again, args)).code).toBe("ok");
  expect((await pay(again, args)).id).not.toBe(id);
  expect(ran).toEqual([{ name: "pay", ...args }]);
});

test("one approval lets one of many calls through, across two gateways", async () => {
  const { ran, gateway } = await openGateway();
  const second = await startGateway(undefined, { file: gateway.file, env });
  const { id } = await pay(gateway, { amount: 1 });
  expect((await admin(second, `review/${id}/approve`, '{"by":"cy"}')).status).toBe(200);
  const ends = await Promise.all(Array.from({ length: 12 }, (_, n) => pay(n % 2 ? gateway : second, { amount: 1 })));
  expect(ends.map(({ code }) => code).sort()).toEqual([...Array(11).fill("approval_required"), "ok"]);
  expect(ran).toHaveLength(1);
});

test("a person is shown every digit and nothing that draws on a terminal, and can reject", async () => {
  const { gateway, review } = await openGateway();
  const post = (method, params) => {
    const body = `{"jsonrpc":"2.0","id":1,"method":"${method}","params":${params}}`;
    return fetch(gateway.url, { method: "POST", headers: bearer("ann-key"), body });
  };
  await post("tools/call", '{"name":"pay","arguments":{"account":9007199254740993}}');
  await post("resources/read", JSON.stringify({ uri: "note:\u001b[2K\nharmless" }));
  expect(await (await admin(gateway, "review")).text()).toContain('"account":9007199254740993');
  const { stdout } = await review("list");
  expect(stdout).toContain("9007199254740993");
  expect(stdout).toContain("note:\\u001b[2K\\u000aharmless");

  const { id } = await pay(gateway, { amount: 5 });
  for (const body of ["[]", '{"result":1}'])
    expect((await admin(gateway, `review/${id}/reject`, body)).status).toBe(400);
  expect((await admin(gateway, `review/${id}/reject`, "{}")).status).toBe(200);
  expect((await admin(gateway, `review/${id}/approve`, "{}")).status).toBe(404);
  expect((await pay(gateway, { amount: 5 })).code).toBe("denied");
});

test("a repeat under the key of an approved call gets its result with no new approval", async () => {
  const { ran, ann, refusal, review } = await openLibrary();
  const call = ["pay", { amount: 1 }, { key: "k" }];
  await review.approve((await refusal(...call)).id, "cy");
  expect(await ann.call(...call)).toEqual(await ann.call(...call));
  expect(await refusal("pay", { amount: 1 }, { key: "other" })).toMatchObject({ code: "approval_required" });
  expect(ran).toHaveLength(1);
});

test("a call that could not be sent keeps its approval", async () => {
  const kit = { port: await freePort() };
  const { upstream, ann, refusal, review } = await openLibrary({ kit });
  await review.approve((await refusal("pay")).id, "cy");
  await upstream.close();
  expect(await refusal("pay")).toMatchObject({ code: "unavailable", delivery: "unsent" });
  await openKit({ ...bank(), ...kit });
  await expect.poll(() => ann.call("pay").then(textOf, ({ code }) => code)).toBe("pay #1");
});

test("one approval covers a call's questions and its task", async () => {
  const { ann, refusal, review } = await openLibrary({ options: { answer: answerers("Ann") } });
  for (const [name, text] of Object.entries({ sign: "signed by Ann", export: "export #1" })) {
    await review.approve((await refusal(name)).id, "cy");
    expect(textOf(await ann.call(name))).toBe(text);
    expect(await refusal(name)).toMatchObject({ code: "approval_required" });
  }
});
