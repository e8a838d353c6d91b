import { execSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { closedPort } from "./fixtures/raw-servers.js";
import { ROOT, tempFolder, writeConfig } from "./support/files.js";
import { serveTools, textResult } from "./support/listing.js";
import { CLI, capmesh, startGateway, startServing } from "./support/processes.js";

const TOOLS = [
  { name: "read", description: "Read a file\nMore words", annotations: { readOnlyHint: true } },
  { name: "echo", description: "Give a result back", inputSchema: { properties: { isError: { type: "boolean" } } } },
];

async function configFile(servers = {}) {
  const url = await serveTools(TOOLS, (params) => params.arguments);
  return writeConfig({ state: "memory", servers: { s: { url }, ...servers } });
}

async function listening(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return server.address().port;
}

describe("tools", () => {
  test("finds the config before or after the command, in the environment or in the folder", async () => {
    const file = await configFile();
    const runs = await Promise.all([
      capmesh(["--config", file, "tools"]),
      capmesh(["tools", "--config", file]),
      capmesh(["tools"], { env: { CAPMESH_CONFIG: file } }),
      capmesh(["tools"], { cwd: dirname(file) }),
    ]);
    const stdout = "s_read  read   Read a file\ns_echo  write  Give a result back\n";
    expect(runs).toEqual(runs.map(() => ({ code: 0, stdout, stderr: "" })));
  });

  test("--json prints one array for a query, and a dead server is named on stderr", async () => {
    const file = await configFile({ dead: { url: `http://127.0.0.1:${await closedPort()}/mcp` } });
    const { code, stdout, stderr } = await capmesh(["tools", "read", "FILE", "--json", "-c", file]);
    expect([code, JSON.parse(stdout)]).toMatchObject([0, [{ name: "s_read", effect: "read" }]]);
    expect(stderr).toContain("dead");
  });
});

describe("call", () => {
  const call = async (name, args, ...flags) =>
    capmesh(["call", name, "--args", "-", "-c", await configFile(), ...flags], { input: JSON.stringify(args) });

  test("prints a result's text, or with --json all of it", async () => {
    const result = { content: [...textResult("你好").content, { type: "image", data: "aGk=", mimeType: "image/png" }] };
    const [plain, json] = await Promise.all([call("s_echo", result), call("s_echo", result, "--json")]);
    expect(plain).toEqual({ code: 0, stdout: "你好\n[image: image/png; --json shows it whole]\n", stderr: "" });
    expect([json.code, JSON.parse(json.stdout)]).toEqual([0, result]);
  });

  test.each([
    ["a tool's error", "s_echo", { ...textResult("No ink"), isError: true }, "No ink"],
    ["a wrong argument", "s_echo", { isError: 1 }, "`isError` must be of type boolean, not number."],
    ["an unknown name", "s_ecko", {}, "Did you mean `s_echo`?"],
  ])("%s is exit 1", async (_, name, args, message) => {
    const [plain, json] = await Promise.all([call(name, args), call(name, args, "--json")]);
    expect(plain).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
    expect(json.code).toBe(1);
    expect(JSON.parse(json.stdout)).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining(message) }],
    });
  });

  test("with --json, a required server that is down is one JSON value too", async () => {
    const file = await configFile({ dead: { url: `http://127.0.0.1:${await closedPort()}/mcp`, required: true } });
    const { code, stdout } = await capmesh(["call", "s_read", "--json", "-c", file]);
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { _meta: { "capmesh/fault": { code: "unavailable" } } }]);
  });
});

describe("doctor", () => {
  test("is exit 0 when all is well", async () => {
    const { code, stdout } = await capmesh(["doctor", "-c", await configFile()]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/^ok +s: 2 tools over .*2025-11-25\n/)]);
  });

  test("names the step that fails for each server", async () => {
    const page = await listening((_, response) => response.setHeader("content-type", "text/html").end("<html>"));
    const file = await configFile({
      unset: { url: "${CAPMESH_TEST_UNSET}" },
      missing: { command: "capmesh-no-such-command" },
      crashing: { command: process.execPath, args: ["-e", "console.error('no licence'); process.exit(3)"] },
      closed: { url: `http://127.0.0.1:${await closedPort()}/mcp`, required: true },
      plain: { url: `https://127.0.0.1:${page}/mcp` },
      page: { url: `http://127.0.0.1:${page}/mcp` },
      silent: { url: `http://127.0.0.1:${await listening(() => {})}/mcp`, startTimeout: "200ms" },
      odd: { url: await serveTools([{ name: "t", inputSchema: { type: "array" } }]) },
    });

    const [json, plain] = await Promise.all([
      capmesh(["doctor", "--json", "-c", file]),
      capmesh(["doctor", "-c", file]),
    ]);

    expect([json.code, plain.code]).toEqual([1, 1]);
    expect(Object.fromEntries(JSON.parse(json.stdout).map(({ name, ok, step }) => [name, ok || step]))).toEqual({
      ...{ s: true, unset: "config", missing: "spawn", crashing: "spawn", closed: "tcp", plain: "tls" },
      ...{ page: "handshake", silent: "handshake", odd: "contract" },
    });
    for (const words of ["closed (TCP)", "CAPMESH_TEST_UNSET", "capmesh-no-such-command", "no licence", "startTimeout"])
      expect(plain.stdout).toContain(words);
  });
});

describe("serve", () => {
  test("the bundled example prints a first call that works, and Ctrl-C ends it cleanly", async () => {
    const args = [CLI, "serve", "--config", join(ROOT, "examples/capmesh.yaml"), "--port", "0"];
    const gateway = await startServing({ command: process.execPath, args }, { env: { CAPMESH_STATE: "memory" } });

    const reply = execSync(`${/curl .*/.exec(gateway.stdout)[0]} --silent --noproxy '*'`, { encoding: "utf8" });
    gateway.child.kill("SIGINT");

    expect(JSON.parse(reply).result.structuredContent).toMatchObject({ zone: "UTC" });
    expect(await gateway.exited).toBe(0);
  });

  test("a port that is taken is named", async () => {
    const { url, file } = await startGateway({ state: "memory", servers: {} });
    const { port } = new URL(url);
    const { code, stderr } = await capmesh(["serve", "--port", port, "-c", file]);
    expect([code, stderr]).toEqual([2, expect.stringMatching(new RegExp(`^capmesh: .*${port}.*\n$`))]);
  });
});

describe("exit 2", () => {
  test.each([
    [["tols"], "Did you mean tools?"],
    [["call"], "missing required argument 'name'"],
    [["serve", "--port", "http"], "A port is a number"],
    [["call", "a", "--args", "{a: 1}"], "--args is not valid JSON"],
    [["call", "a", "--args", "[]"], "--args must be a JSON object"],
    [["tools"], "There is no capmesh.yaml here"],
    [["tools", "-c", "gone.yaml"], "Cannot read gone.yaml: there is no such file"],
  ])("for %j", async (args, message) => {
    const run = await capmesh(args, { cwd: tempFolder() });
    expect(run).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
  });

  test.each([["serve"], ["tools"], ["call", "a"], ["doctor"]])("for a wrong config under %s", async (...command) => {
    const file = writeConfig("servers:\n  a:\n    command: x\n    timout: 1s\n");
    const stderr = `capmesh: ${file}:4:5: servers.a.timout: Unknown key. Did you mean \`timeout\`?\n`;
    expect(await capmesh([...command, "-c", file])).toEqual({ code: 2, stdout: "", stderr });
  });
});
