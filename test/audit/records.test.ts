import { join } from "node:path";
import { expect, test } from "vitest";
import { faultOf, openStage, times } from "../reliability/stage.js";
import { modernRequest, sdkClient } from "../support/clients.js";
import { tempFolder, writeConfig } from "../support/files.js";
import { openKit, openMesh } from "../support/mesh.js";
import { capmesh, startGateway } from "../support/processes.js";
import { openBank, sha256 } from "./stage.js";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const traced = (trace) => ({ traceparent: `00-${trace}-00f067aa0ba902b7-01` });
const KEY = "a-key-that-is-long-enough-for-a-test";

test("a gateway records every field of a call, denials, approvals and config changes, and no arguments", async () => {
  const callers = { ann: { key: KEY, allow: ["echo", "pay"], approve: ["pay"] } };
  const bank = await openBank({ callers });
  const { url, file } = await startGateway(bank.config);
  const headers = { authorization: `Bearer ${KEY}`, "user-agent": "agent/1" };
  const client = await sdkClient(url, "legacy", { headers });
  await client.callTool({ name: "echo", arguments: { b: "private", a: 1 }, _meta: traced(TRACE) });
  const [record] = bank.records();
  expect(record).toEqual({
    v: 1,
    writer: expect.any(String),
    seq: 1,
    audit_id: `${record.writer}-1`,
    kind: "call",
    caller: "ann",
    session_id: client.transport.sessionId,
    trace_id: TRACE,
    span_id: expect.stringMatching(/^[0-9a-f]{16}$/),
    method: "tools/call",
    tool_name: "echo",
    client_address: "127.0.0.1",
    user_agent: "agent/1",
    input_hash: sha256('{"a":1,"b":"private"}'),
    output_hash: expect.stringMatching(/^[0-9a-f]{64}$/),
    providers: ["bank"],
    start_time: new Date(record.start_time).toISOString(),
    end_time: new Date(record.end_time).toISOString(),
    duration_ms: expect.closeTo(Date.parse(record.end_time) - Date.parse(record.start_time), -0.5),
    size_bytes: expect.any(Number),
    status: "ok",
    prev_hash: "0".repeat(64),
    hash: expect.any(String),
  });

  const call = (name, sent = headers) =>
    modernRequest(url, "tools/call", { name, arguments: { to: "private" } }, { headers: sent });
  await call("note_get");
  await call("pay");
  const [{ id }] = JSON.parse((await capmesh(["review", "list", "--json", "--config", file])).stdout);
  await capmesh(["review", "approve", id, "--config", file]);
  await call("pay");
  await call("pay", { authorization: "Bearer private" });
  writeConfig({ ...bank.config, callers: { ann: { ...callers.ann, deny: ["pay"] } } }, join(file, ".."));
  const listed = async () => JSON.parse((await capmesh(["audit", "list", "--json", "--config", file])).stdout);
  await expect.poll(() => bank.records().map(({ kind }) => kind)).toContain("config");
  const input_hash = sha256('{"to":"private"}');
  expect((await listed()).slice(1)).toMatchObject([
    { kind: "call", tool_name: "note.get", status: expect.stringMatching(/denied|not_found/), providers: [] },
    { kind: "call", tool_name: "pay", status: "approval_required", input_hash },
    { kind: "approval", status: "approved", review_id: id, caller: "ann", by: expect.any(String), input_hash },
    { kind: "dispatch", tool_name: "pay", input_hash },
    { kind: "call", tool_name: "pay", status: "ok" },
    { kind: "authentication", status: "denied", client_address: "127.0.0.1" },
    { kind: "config", changed: ["callers.ann"] },
  ]);
  expect(JSON.stringify(bank.records())).not.toMatch(new RegExp(`private|${KEY}`));
});

test("the library records the providers tried, the result's hash, and settlements", async () => {
  const stage = openStage();
  const [a, b] = await Promise.all([stage.plain("a"), stage.plain("b")]);
  const mesh = await openMesh({ servers: { a: { url: a.url, namespace: "" }, b: { url: b.url, namespace: "" } } });
  stage.script("a", { refusal: { status: 429 } });
  const result = await mesh.call("read", { id: "2" }, { session: "thread" });
  stage.script("a", {});
  await faultOf(mesh.call("write", { id: "1", drop: true }));
  await mesh.review.settle((await mesh.review.list())[0].id, "bo");
  const sorted = (_, value) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value;
  const output = JSON.stringify(result, sorted);
  expect(await mesh.audit()).toMatchObject([
    { session_id: "thread", providers: ["a", "b"], output_hash: sha256(output), size_bytes: output.length },
    { kind: "dispatch", tool_name: "write" },
    { kind: "call", status: "outcome_unknown", output_hash: null },
    { kind: "settlement", status: "settled", by: "bo", tool_name: "write" },
  ]);
});

test("a config that changed while capmesh was stopped is recorded at the next start", async () => {
  const bank = await openBank();
  for (const audit of [{}, {}, { retain: "1d" }]) {
    const file = writeConfig({ ...bank.config, audit }, bank.folder);
    expect((await capmesh(["call", "echo", "--config", file])).code).toBe(0);
  }
  expect(bank.records().filter(({ kind }) => kind !== "call")).toMatchObject([{ kind: "config", changed: ["audit"] }]);
  expect((await bank.audit("list", "--kind", "config")).stdout).toContain("config: audit changed");
});

test("a kit server keeps an audit of its own, unless that is turned off", async () => {
  const [state, unaudited] = [tempFolder(), tempFolder()];
  const tools = [{ name: "pay", run: () => "done" }];
  for (const options of [{ state }, { state: unaudited, audit: false }]) {
    await modernRequest((await openKit({ tools, ...options })).url, "tools/call", { name: "pay" });
  }
  const list = async (folder) => JSON.parse((await capmesh(["audit", "list", "--json", "--state", folder])).stdout);
  expect(await list(state)).toMatchObject([{ kind: "dispatch" }, { status: "ok", client_address: "127.0.0.1" }]);
  expect(await list(unaudited)).toEqual([]);
  expect((await capmesh(["audit", "verify", "--state", state])).stdout).toContain("verifies: 2 records");
});

test("arguments and results are held on request, without their secrets", async () => {
  const bank = await openBank({ audit: { payloads: ["echo"], redact: ["iban*"] } });
  const mesh = await bank.mesh();
  const hidden = { Password: 'hid"den-1', to: [{ IBAN_to: "hidden-2" }], credentials: { pin: "hidden-3" } };
  await mesh.call("echo", { ...hidden, json: '{"api_key":"hidden-4"}', note: 'x hid"den-1 hidden-3', sum: 2n ** 64n });
  await mesh.call("pay", { note: "hidden-5" });
  await mesh.call("echo", { note: "hidden-6".repeat(10_000) });
  const cycle = {};
  cycle.cycle = cycle;
  await faultOf(mesh.call("echo", { row: { toJSON: () => cycle } }));

  const { stdout } = await bank.audit("export");
  expect(stdout).not.toContain("den-");
  expect(stdout).toContain('"sum":18446744073709551616');
  const shown = { Password: "[redacted]", to: [{ IBAN_to: "[redacted]" }], note: "x [redacted] [redacted]" };
  expect(bank.records()).toMatchObject([
    { arguments: shown, result: { structuredContent: shown } },
    { kind: "dispatch" },
    { tool_name: "pay" },
    { omitted: "too_large" },
    { omitted: "not_json" },
  ]);
  expect((await bank.verify()).code).toBe(0);
});

test("`audit list` filters by each field, in indexed records and in the newest", async () => {
  const bank = await openBank();
  const [mesh, other] = await times(2, () => bank.mesh());
  await mesh.call("note.get", {}, { session: "one", meta: traced(TRACE) });
  for (let round = 0; round < 6; round++) await times(50, (id) => mesh.call("echo", { id }));
  await other.as({ id: "ann" }).call("fail", {}, { session: "two" });
  await mesh.call("pay", {}, { meta: traced(TRACE) });
  const all = await mesh.audit({ limit: 1000 });
  expect(all).toHaveLength(304);
  const { end_time } = all[150];
  const where = (passes) => all.filter(passes);
  const cases = [
    [[], all.slice(-100)],
    [["--limit", "2"], all.slice(-2)],
    [["--trace", TRACE.toUpperCase()], where(({ tool_name }) => ["note.get", "pay"].includes(tool_name))],
    [["--session", "one"], [all[0]]],
    [["--tool", "note_get"], [all[0]]],
    [["--tool", "p*", "--kind", "dispatch"], where(({ kind }) => kind === "dispatch")],
    [["--caller", "ann"], where(({ tool_name }) => tool_name === "fail")],
    [["--status", "tool_error"], where(({ tool_name }) => tool_name === "fail")],
    [["--since", end_time, "--limit", "1000"], where((record) => record.end_time >= end_time)],
    [["--until", end_time, "--since", "1h", "--limit", "1000"], where((record) => record.end_time <= end_time)],
    [["--session", "two", "--trace", TRACE], []],
  ];
  const found = await Promise.all(cases.map(([args]) => bank.audit("list", "--json", ...args)));
  const ids = (records) => records.map(({ audit_id }) => audit_id).sort();
  expect(found.map(({ stdout }) => ids(JSON.parse(stdout)))).toEqual(cases.map(([, records]) => ids(records)));

  const mistakes = ["--since=soon", "--until=2027-02-31", "--since=2027-01-02T10:00", "--limit=0", "--tool="];
  for (const result of await Promise.all(mistakes.map((arg) => bank.audit("list", arg)))) {
    expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(/^capmesh: .*\n$/) });
  }
});

test("a caller's text stays text in `audit list`", async () => {
  const bank = await openBank();
  const text = 'a\x1b[2J\x9b\r\n\u202e"\\';
  await faultOf((await bank.mesh()).as({ id: text }).call(text.repeat(100), {}, { session: text }));
  const [table, json] = await Promise.all([bank.audit("list"), bank.audit("list", "--json", "--session", text)]);
  expect(table.stdout).toMatch(/^([ -~…]{1,300}\n){2}$/);
  expect(table.stdout).toContain(String.raw`a\u001b[2J\u009b\u000d\n\u202e`);
  expect(json.stdout).toMatch(/^[ -~\n]+$/);
  expect(JSON.parse(json.stdout)).toMatchObject([{ caller: text, status: "not_found" }]);
  expect((await bank.verify()).code).toBe(0);
});
