import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { bank } from "./bank.js";
import { ENTRIES } from "./entries.js";

const CALLERS = {
  teller: {
    allow: ["account_*", "pay", "file.read", "desk.*", "quote"],
    deny: ["account_close"],
    approve: ["pay"],
    permissions: ["filesystem:read:/srv/reports/**"],
  },
  manager: { allow: ["server:bank"], deny: ["tag:dangerous"], permissions: ["filesystem:read:/srv/reports/**"] },
  analyst: { allow: ["tag:reporting", "tag:money"] },
  hasty: { allow: ["account.balance"], rate: "2/h" },
  outsider: { allow: ["server:elsewhere"] },
};

const rules = {
  callers: Object.fromEntries(Object.entries(CALLERS).map(([name, own]) => [name, { key: `${name}-key`, ...own }])),
  capabilities: {
    pay: { tags: ["money"] },
    quote: { rate: "1/h" },
    "desk.close": { fallback: { to: "account.close", on: ["closed"] } },
    "desk.pay": { fallback: { to: "pay", on: ["closed"] } },
    "desk.read": { fallback: { to: "file.read", on: ["closed"], input: { path: "file" } } },
  },
};

const CALLS = [
  ["allow by a glob over the alias", "teller", "account.balance", {}, "ok"],
  ["allow, called by alias", "teller", "account_balance", {}, "ok"],
  ["allow by name, called by alias", "teller", "file_read", { path: "/srv/reports/a.txt" }, "ok"],
  ["what is not allowed", "teller", "report", {}, "denied"],
  ["deny over allow", "teller", "account_close", {}, "denied"],
  ["deny by alias, called by name", "teller", "account.close", {}, "denied"],
  ["deny, reached by fallback", "teller", "desk.close", {}, "denied"],
  ["allow by the operator's tag", "analyst", "pay", {}, "ok"],
  ["a tool without the tag", "analyst", "account.balance", {}, "denied"],
  ["deny by the server's own tag", "manager", "account.close", {}, "denied"],
  ["allow by server", "manager", "report", {}, "ok"],
  ["another server's rule", "outsider", "report", {}, "denied"],
  ["an allowed fallback", "manager", "desk.pay", {}, "ok"],
  ["approve", "teller", "pay", {}, "approval_required"],
  ["approve, reached by fallback", "teller", "desk.pay", {}, "approval_required"],
  ["a path outside the permission", "teller", "file.read", { path: "/srv/secret.txt" }, "denied"],
  ["a path that climbs out", "teller", "file.read", { path: "/srv/reports/../secret.txt" }, "denied"],
  ["a path that climbs back in", "teller", "file.read", { path: "/srv//x/../reports/a.txt" }, "ok"],
  ["a relative path", "teller", "file.read", { path: "srv/reports/a.txt" }, "denied"],
  ["a missing path", "teller", "file.read", {}, "denied"],
  ["a list that is covered", "teller", "file.read", { path: ["/srv/reports/a", "/srv/reports/b"] }, "ok"],
  ["a list that is half covered", "teller", "file.read", { path: ["/srv/reports/a", "/srv/b"] }, "denied"],
  ["a permitted path, by fallback", "teller", "desk.read", { file: "/srv/reports/a.txt" }, "ok"],
  ["another path, by fallback", "teller", "desk.read", { file: "/srv/secret.txt" }, "denied"],
];

const READS = [
  ["manager", "file:///srv/reports/a.txt", "ok"],
  ["manager", "file:///srv/reports/unlisted.txt", "ok"],
  ["manager", "file:///srv/secret.txt", "denied"],
  ["manager", "file:///srv/reports/%2e%2e/secret.txt", "denied"],
  ["manager", "capmesh://~/file:///srv/secret.txt", "denied"],
  ["teller", "file:///srv/reports/a.txt", "denied"],
];

describe.each(Object.keys(ENTRIES))("%s", (name) => {
  const ran = [];
  const endings = [];
  const clients = {};
  const entry = {};
  const as = (caller) => clients[caller];

  beforeAll(async () => {
    const folder = mkdtempSync(join(tmpdir(), "capmesh-"));
    endings.push(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
    Object.assign(entry, await ENTRIES[name]({ folder, rules, offers: bank(ran), atEnd: (end) => endings.push(end) }));
    await Promise.all(Object.keys(CALLERS).map(async (caller) => (clients[caller] = await entry.as(caller))));
  });

  afterAll(async () => {
    for (const end of endings.reverse()) await end();
  });

  test.each(CALLS)("%s", async (_rule, caller, tool, args, code) => {
    const before = ran.length;
    expect(await as(caller).call(tool, args)).toMatchObject({ code });
    expect(ran.length - before).toBe(code === "ok" ? 1 : 0);
  });

  test.each(READS)("%s reads %s: %s", async (caller, uri, code) => {
    expect(await as(caller).read(uri)).toMatchObject({ code });
  });

  test("a prompt is allowed only with its whole server", async () => {
    expect(await as("manager").prompt("greeting")).toMatchObject({ code: "ok" });
    expect(await as("teller").prompt("greeting")).toMatchObject({ code: "denied" });
  });

  test("a caller is shown only what it may use", async () => {
    expect(await as("outsider").lists()).toEqual({ tools: [], prompts: [], resources: [] });
    const teller = await as("teller").lists();
    const tools = ["account_balance", "desk_close", "desk_pay", "desk_read", "file_read", "pay", "quote"];
    expect({ ...teller, tools: teller.tools.toSorted() }).toEqual({ tools, prompts: [], resources: [] });
    const manager = await as("manager").lists();
    expect(manager).toMatchObject({ prompts: ["greeting"], resources: ["file:///srv/reports/a.txt"] });
    expect(manager.tools).not.toContain("account_close");
  });

  test("a hint names only what the caller may use", async () => {
    const missing = await as("teller").call("reporr");
    expect(missing.code).toBe("not_found");
    expect(missing.message).not.toContain("`report`");
  });

  test("an approved call runs once, under its name or by fallback, and no other does", async () => {
    const { id } = await as("teller").call("pay", { amount: 100 });
    await entry.approve(id);
    expect(await as("teller").call("pay", { amount: 200 })).toMatchObject({ code: "approval_required" });
    expect(await as("teller").call("desk.pay", { amount: 100 })).toMatchObject({ code: "ok" });
    expect(await as("teller").call("pay", { amount: 100 })).toMatchObject({ code: "approval_required" });
    expect(ran.filter(({ amount }) => amount)).toEqual([{ name: "pay", amount: 100 }]);
  });

  test("another caller's key replays nothing", async () => {
    const pay = (caller) => as(caller).call("pay", { invoice: 7 }, "invoice-7");
    const first = await pay("manager");
    expect(await pay("manager")).toEqual(first);
    expect(await pay("outsider")).toMatchObject({ code: "denied" });
    expect(await pay("teller")).toMatchObject({ code: "approval_required" });
    expect((await pay("analyst")).text).not.toBe(first.text);
    expect(ran.filter(({ invoice }) => invoice)).toHaveLength(2);
  });

  test("a caller's rate holds it alone, under either name, and says how long", async () => {
    const { call, seen } = as("hasty");
    for (const tool of ["account.balance", "account_balance"]) expect(await call(tool)).toMatchObject({ code: "ok" });
    const { code, retryAfterMs } = await call("account.balance");
    expect(code).toBe("rate_limited");
    expect(retryAfterMs / 60_000).toBeCloseTo(30, -1);
    if (seen) expect(seen.retryAfter).toBe(`${Math.ceil(retryAfterMs / 1000)}`);
    expect(await as("teller").call("account.balance")).toMatchObject({ code: "ok" });
  });

  // A rate is kept by each process, and on stdio each caller has its own.
  test("a capability's rate holds all the callers of one process", async () => {
    expect(await as("outsider").call("quote")).toMatchObject({ code: "denied" });
    expect(await as("teller").call("quote")).toMatchObject({ code: "ok" });
    expect(await as(name.includes("stdio") ? "teller" : "manager").call("quote")).toMatchObject({
      code: "rate_limited",
    });
  });

  test("a server's own tag allows once it is locked, and a kit's author is its operator", async () => {
    const code = async () => (await as("analyst").call("report")).code;
    if (entry.lock) {
      expect(await code()).toBe("denied");
      await entry.lock();
    }
    await expect.poll(code).toBe("ok");
  });
});
