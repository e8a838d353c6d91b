import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { ROOT, tempFolder, writeConfig } from "../../../test/support/files.js";
import { loadSettings } from "./load.js";

const SAMPLES = join(ROOT, "test/fixtures/configs");
const ADDRESS = "https://example.com/mcp";

afterEach(() => vi.unstubAllEnvs());

const load = (config) => loadSettings(writeConfig(config));
const serverOf = async (entry, rest = {}) => (await load({ servers: { a: entry }, ...rest })).servers[0];
const yamlServer = async (...lines) => (await load(`servers:\n  a:\n    ${lines.join("\n    ")}\n`)).servers[0];

describe("other clients' files", () => {
  const samples = readdirSync(SAMPLES).filter((name) => name.endsWith(".json"));

  test.each(samples)("%s gives the same two servers", async (name) => {
    vi.stubEnv("SEARCH_TOKEN", "s3cret-token");
    const expected = await loadSettings({
      servers: {
        notes: { command: "mcp-server-memory", env: { MEMORY_FILE_PATH: "笔记.jsonl" }, cwd: SAMPLES },
        search: { url: "http://127.0.0.1:8101/mcp", headers: { Authorization: "Bearer s3cret-token" } },
      },
    });

    const { servers } = await loadSettings(join(SAMPLES, name));

    expect(servers).toEqual(expected.servers);
    expect(servers).toMatchObject([
      { name: "notes", endpoints: [{ command: "mcp-server-memory", env: { MEMORY_FILE_PATH: "笔记.jsonl" } }] },
      { name: "search", endpoints: [{ headers: { Authorization: "Bearer s3cret-token" } }] },
    ]);
  });

  test("the Windows sample still has its BOM and CRLF", () => {
    expect(readFileSync(join(SAMPLES, "claude-desktop-windows.json"), "utf8")).toMatch(/^\ufeff\{\r\n/);
  });

  test.each([
    (servers) => ({ mcp: { servers }, "editor.fontSize": 12 }),
    (servers) => ({ context_servers: servers }),
    (servers) => ({ mcpServers: servers, mcp: { allowed: ["a"] } }),
  ])("finds the servers under root key %#", async (around) => {
    expect((await load(around({ a: { url: ADDRESS } }))).servers).toMatchObject([{ name: "a" }]);
  });

  test.each([
    ...["http", "streamable-http", "streamableHttp", "streamable_http", "remote"].map((type) => ({
      type,
      url: ADDRESS,
    })),
    { httpUrl: ADDRESS },
    { serverUrl: ADDRESS },
    { transport: { type: "http", url: ADDRESS } },
    { url: ADDRESS, title: "A", id: "1", description: "", alwaysAllow: [], disabled: false },
  ])("reads %j as a URL", async (entry) => {
    expect(await serverOf(entry)).toEqual(await serverOf({ url: ADDRESS }));
  });

  test.each([
    { command: ["npx", "-y", "pkg"] },
    { command: ["npx", "-y"], args: ["pkg"] },
    { command: { path: "npx", args: ["-y", "pkg"] } },
  ])("reads %j as a command", async (entry) => {
    expect((await serverOf(entry)).endpoints).toMatchObject([{ command: "npx", args: ["-y", "pkg"] }]);
  });

  test.each([{ disabled: true }, { enabled: false }, { enabled: false, disabled: false }])(
    "%j is left out",
    async (off) => {
      expect(await serverOf({ url: ADDRESS, ...off })).toBeUndefined();
    },
  );

  test("a key that is nobody's is reported, and the server stays", async () => {
    const { servers, warnings } = await load({ servers: { a: { url: ADDRESS, somethingNew: 1 } } });
    expect(servers).toHaveLength(1);
    expect(warnings).toEqual([expect.stringMatching(/capmesh\.json:5:7: servers\.a\.somethingNew: Unknown key/)]);
  });
});

describe("defaults", () => {
  test("are those of the manual", async () => {
    const { servers, listen, state, file } = await load("servers: { a: { command: x } }");
    expect(servers[0]).toMatchObject({
      ...{ namespace: "a", protocol: "auto", share: "caller", required: false, lazy: false, strictOutput: false },
      ...{ timeoutMs: 120_000, deadlineMs: 1_800_000, cacheTtlMs: 300_000, startTimeoutMs: 10_000, concurrency: 64 },
      endpoints: [{ cwd: dirname(file) }],
    });
    expect(listen).toMatchObject({ host: "127.0.0.1", port: 8000, maxBodyBytes: 16 * 2 ** 20 });
    expect(state).toBe(join(dirname(file), ".capmesh"));
  });

  test("`defaults` lie under each server's keys, and headers merge whatever their case", async () => {
    const defaults = { timeout: "1s", deadline: "2s", disabled: true, headers: { Authorization: "a", "X-Team": "t" } };
    const entry = { url: ADDRESS, timeout: "3s", enabled: true, headers: { authorization: "b" } };
    const server = await serverOf(entry, { defaults });
    expect(server).toMatchObject({ timeoutMs: 3000, deadlineMs: 2000 });
    expect(server.endpoints[0].headers).toEqual({ "X-Team": "t", authorization: "b" });
  });

  test("CAPMESH_STATE overrides `state`", async () => {
    vi.stubEnv("CAPMESH_STATE", "memory");
    expect((await load({ servers: {}, state: "here" })).state).toBe("memory");
  });
});

describe("durations", () => {
  test.each(Object.entries({ "500ms": 500, "2s": 2000, "1.5 min": 90_000, "2H": 7_200_000 }))(
    "%s",
    async (timeout, ms) => {
      expect((await serverOf({ url: ADDRESS, timeout })).timeoutMs).toBe(ms);
    },
  );

  test.each([60, "60", "60 ", 0.5])("the bare number %j is reported and not used", async (timeout) => {
    const { servers, warnings } = await load({
      defaults: { timeout: "7s" },
      servers: { a: { url: ADDRESS, timeout } },
    });
    expect(servers[0].timeoutMs).toBe(7000);
    expect(warnings).toEqual([expect.stringMatching(/:8:7: servers\.a\.timeout: .* Write [\d.]+s or [\d.]+ms/)]);
  });
});

describe("YAML as people type it", () => {
  test("text stays as it was typed", async () => {
    const server = await yamlServer(
      "command: x",
      "args: [1.10, 007, 0x1F, 1e3, 12345678901234567890, True, ~, no, 2024-01-01]",
      "env: { DEBUG: True, PIN: 0123, GONE: null }",
      "tags: [3.10]",
    );
    const [{ args, env }] = server.endpoints;
    expect(args).toEqual(["1.10", "007", "0x1F", "1e3", "12345678901234567890", "True", "~", "no", "2024-01-01"]);
    expect(env).toEqual({ DEBUG: "True", PIN: "0123" });
    expect(server.tags).toEqual(["3.10"]);
  });

  test("yes, no, on and off are flags, and a key with no value is absent", async () => {
    const server = await yamlServer("command: x", "required: yes", "lazy: Off", "enabled: on", "env:", "args:");
    expect(server).toMatchObject({ required: true, lazy: false });
  });

  test("anchors and merges, a BOM, CRLF and comments", async () => {
    const lines = ["\ufeff---", "x-base: &base", "  command: x # the program", "  env: { V: 1.10 }", "servers:"];
    const { servers } = await load([...lines, "  env: { <<: *base, lazy: True }", "  007: *base"].join("\r\n"));
    expect(servers).toMatchObject([
      { name: "env", lazy: true, endpoints: [{ command: "x", env: { V: "1.10" } }] },
      { name: "007", lazy: false },
    ]);
  });
});

describe("variables", () => {
  test.each([
    ["${KEY}", "value"],
    ["${env:KEY}", "value"],
    ["{env:KEY}", "value"],
    ["a-${KEY}-${KEY:-other}", "a-value-value"],
    ["${UNSET:-http://a:1/b}", "http://a:1/b"],
    ["${EMPTY:-other}", "other"],
    ["${input:api-key}", "typed"],
    ["${input:region}", "eu"],
    ["${userHome}", homedir()],
    ["$${KEY}", "${KEY}"],
    ["${NESTED}", "$& ${KEY}"],
  ])("%s is %s", async (written, expanded) => {
    const values = {
      KEY: "value",
      EMPTY: "",
      API_KEY: "typed",
      NESTED: "$& ${KEY}",
      UNSET: undefined,
      REGION: undefined,
    };
    for (const [name, value] of Object.entries(values)) vi.stubEnv(name, value);
    const server = await serverOf({ command: "x", args: [written] }, { inputs: [{ id: "region", default: "eu" }] });
    expect(server.endpoints[0].args).toEqual([expanded]);
  });

  test("${workspaceFolder} is the folder that holds .vscode", async () => {
    const workspace = tempFolder();
    mkdirSync(join(workspace, ".vscode"));
    const file = writeConfig(
      { servers: { a: { command: "x", args: ["${workspaceFolder}"] } } },
      join(workspace, ".vscode"),
    );
    expect((await loadSettings(file)).servers[0].endpoints[0].args).toEqual([workspace]);
  });

  test.each(["NOT_SET", "config:python.path"])("an unset ${%s} fails its server alone, by name", async (name) => {
    const { servers } = await load({ servers: { a: { url: `\${${name}}` }, b: { url: ADDRESS } } });
    expect(servers).toMatchObject([
      { endpoints: [], problem: `The variable ${name} is not set.` },
      { endpoints: [{ url: ADDRESS }], problem: undefined },
    ]);
  });

  test("an unset one outside the servers fails the start", async () => {
    await expect(load("servers: {}\nstate: ${NOT_SET}")).rejects.toThrow(
      ":2:1: state: The variable NOT_SET is not set.",
    );
  });

  test.each([{ url: "${KEY}" }, { url: ADDRESS, timeout: "${KEY}" }, { url: ADDRESS, headers: { A: "${KEY}" } }])(
    "the error for %j does not show the value",
    async (entry) => {
      vi.stubEnv("KEY", "s3cret\nvalue");
      const { message } = await serverOf(entry).catch((error) => error);
      expect(message).toContain("servers.a.");
      expect(message).not.toContain("s3cret");
    },
  );
});

describe("a wrong config gives file, line and key", () => {
  async function errorOf(name, content) {
    const file = join(tempFolder(), name);
    writeFileSync(file, content);
    const error = await loadSettings(file).catch((error) => error);
    expect(error.name).toBe("ConfigError");
    return error.message.replaceAll(file, name);
  }

  test.each([
    ["comand: x", "4:5: servers.a.comand: Unknown key. Did you mean `command`?"],
    ["colour: red", "4:5: servers.a.colour: Unknown key."],
    ["tls: { cart: x }", "4:12: servers.a.tls.cart: Unknown key. Did you mean `cert`?"],
    ["timeout: soon", "4:5: servers.a.timeout: Expected a duration such as 500ms, 2s or 5m."],
    ["lazy: maybe", "4:5: servers.a.lazy: Expected true or false."],
    ["lazy: '{x}'", "4:5: servers.a.lazy: Expected true or false."],
    ["concurrency: 0", "4:5: servers.a.concurrency: Expected a whole number from 1 up."],
    ["args: -y pkg", "4:5: servers.a.args: Expected a list, such as [a, b]."],
    ["type: websocket", "4:5: servers.a.type: Expected stdio, http or sse."],
    ["urls: [localhost:80]", "4:12: servers.a.urls.0: Expected a URL that begins with"],
    [`url: ${ADDRESS}`, "2:3: servers.a: Give only one of `command` and `url`."],
    ["command: y", "4:5: The key `command` is given twice."],
    ["args: [-y, @scope/pkg]", "4:16: A value that begins with `@` needs quotes."],
    ["include: [*_file]", "4:15: No anchor has this name. A value that begins with `*` needs quotes."],
    ["env: { PASSWORD: !abc }", "4:22: A value that begins with `!` needs quotes."],
    ["env: { PASSWORD: &abc }", "A value that begins with `&` needs quotes."],
    ["env: &e { A: *e }", "4:18: This alias stands inside its own anchor."],
    ["args: [${HOME}]", "put a `${VARIABLE}` in quotes."],
    ["lazy:\u00a0true", "This line has a no-break space"],
    [
      "headers: { A: Bearer\u00a0x }",
      "4:16: servers.a.headers.A: A header is one line of ASCII, but this one has the character U+00A0.",
    ],
    ["headers: { 'A: b': c }", "This is not a header's name."],
    ["\n---\nservers: {}", "5:1: A second document begins here"],
  ])("YAML: %s", async (line, message) => {
    expect(await errorOf("c.yaml", `servers:\n  a:\n    command: x\n    ${line}\n`)).toContain(message);
  });

  test.each([
    ['{\r\n  "servers": {\r\n    "a": {} "b": {} } }', "c.json:3:13: Comma expected."],
    ['{ "servers": { "a": {},\n "a": {} } }', "c.json:2:2: The key `a` is given twice."],
    ['{ "servers": { "a": { "command": "C:\\dir" } } }', "Write each `\\` of a path twice."],
    ['{ "servers": { "a": { "ulr": "x" } } }', "c.json:1:23: servers.a.ulr: Unknown key. Did you mean `url`?"],
    ['{ "servers": { "a": { "httpUrl": "x" } } }', "c.json:1:23: servers.a.httpUrl: Expected a URL"],
    ['{ "servers": { "a": {} } }', "c.json:1:16: servers.a: A server needs a `command` or a `url`."],
    ['{ "servers": [] }', "c.json:1:3: servers: Expected servers by name"],
    ['{ "mcpServer": {} }', "c.json:1:3: mcpServer: Unknown key. Did you mean `mcpServers`?"],
    ["{ “servers”: {} }", "This line has curly quotes"],
    ['```json\n{ "servers": {} }\n```', "Remove the ``` lines"],
    ["", "c.json:1:1: The config is empty"],
    [Buffer.from("\ufeff{}", "utf16le"), "Save it as UTF-8"],
  ])("JSON: %j", async (content, message) => {
    expect(await errorOf("c.json", content)).toContain(message);
  });

  test("one run reports every mistake", async () => {
    const message = await errorOf("c.yaml", "servers:\n  a: { url: x }\n  b: {}\nlisten: { port: 70000 }");
    expect(message.match(/^c\.yaml:\d/gm).sort()).toEqual(["c.yaml:2", "c.yaml:3", "c.yaml:4"]);
  });
});
