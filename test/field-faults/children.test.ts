import { expect, test } from "vitest";
import { failureOf, say, statusOf } from "../fixtures/observe.js";
import { isRunning, rawStdio } from "../fixtures/raw-servers.js";
import { fixture, writeConfig } from "../support/files.js";
import { openMesh } from "../support/mesh.js";
import { start } from "../support/processes.js";

test("noise on stdout is skipped and counted, and stderr is drained and its tail kept", async () => {
  const raw = rawStdio({
    start: () => console.log("Server v1 ready!"),
    tools: {
      noisy: async ({ id, text }) => {
        console.log({ id, level: "debug" });
        console.log(JSON.stringify({ id, msg: "a JSON log line" }));
        await new Promise((resolve) => process.stderr.write(`${"x".repeat(2 ** 20)}\nlast words\n`, resolve));
        return text("heard");
      },
      crash: () => process.exit(3),
    },
  });
  const mesh = await openMesh({ servers: { raw: raw.entry } });

  expect(await say(mesh, "raw_noisy")).toBe("heard");
  await expect.poll(() => statusOf(mesh).replicas[0].stderr).toMatch(/^x{1,4096}\nlast words\n$/);
  expect(statusOf(mesh).replicas[0].noise).toBe(3);
  expect((await failureOf(mesh.call("raw_crash"))).message).toMatch(/exited with code 3.*last words/s);
});

test("a reply that arrives one byte at a time keeps its exact text", async () => {
  const raw = rawStdio({
    tools: {
      drip: async ({ id, args, text, frame, sleep }) => {
        for (const byte of Buffer.from(`${frame({ id, result: text(args.text) })}\r\n`)) {
          process.stdout.write(Buffer.of(byte));
          await sleep(1);
        }
      },
    },
  });
  const mesh = await openMesh({ servers: { raw: raw.entry } });

  expect(await say(mesh, "raw_drip", { text: "你好 👩‍👩‍👧 é" })).toBe("你好 👩‍👩‍👧 é");
});

test("a line of 10 MB arrives whole, and one past the limit fails its own call alone", async () => {
  const raw = rawStdio({
    tools: {
      big: ({ args, text }) => text("好x".repeat(args.megabytes * 250_000)),
      held: ({ session, text }) => new Promise((resolve) => (session.release = () => resolve(text("released")))),
      release: ({ session, text }) => session.release() ?? text("done"),
    },
  });
  const mesh = await openMesh({ servers: { raw: { ...raw.entry, maxResultSize: "11MB" } } });
  const bystander = say(mesh, "raw_held");

  expect((await say(mesh, "raw_big", { megabytes: 10 })) === "好x".repeat(2_500_000)).toBe(true);
  expect(await failureOf(mesh.call("raw_big", { megabytes: 12 }))).toMatchObject({ code: "too_large" });
  await mesh.call("raw_release");
  expect(await bystander).toBe("released");
});

test("a reply that is not valid JSON fails its call at once", async () => {
  const raw = rawStdio({ tools: { nan: ({ id }) => console.log(`{"jsonrpc":"2.0","id":${id},"result":{"x":NaN}}`) } });
  const mesh = await openMesh({ servers: { raw: raw.entry } });

  expect(await failureOf(mesh.call("raw_nan"))).toMatchObject({ code: "upstream_error", delivery: "answered" });
});

/** A launcher whose grandchild pays no heed to stdin or to SIGTERM. */
function launcher(script) {
  const raw = rawStdio({
    start: async ({ spawn, note }) => {
      const code = "process.on('SIGTERM', () => {}); console.log('deaf'); setTimeout(() => {}, 60000)";
      const grandchild = spawn(process.execPath, ["-e", code], { stdio: ["ignore", "pipe", "inherit"] });
      await new Promise((resolve) => grandchild.stdout.once("data", resolve));
      note({ method: "start", pid: grandchild.pid });
    },
    ...script,
  });
  return { ...raw, entry: { ...raw.entry, protocol: "mcp-legacy" } };
}

test("closing ends the whole process tree", async () => {
  const raw = launcher();
  const mesh = await openMesh({ servers: { raw: raw.entry } });
  expect(raw.running()).toHaveLength(2);

  await mesh.close();

  await expect.poll(raw.running).toEqual([]);
});

test("a failed handshake ends the whole process tree", async () => {
  const raw = launcher({ methods: { initialize: () => ({ protocolVersion: "1999-01-01" }) } });
  const mesh = await openMesh({ servers: { raw: raw.entry } });
  const firstTree = raw.pids().slice(0, 2);

  expect(statusOf(mesh)).toMatchObject({ state: "down", cause: expect.stringContaining("1999-01-01") });
  expect(firstTree).toHaveLength(2);
  await expect.poll(() => firstTree.filter(isRunning)).toEqual([]);
});

test.each(["process.exit", "SIGTERM"])("our own end by %s ends the whole process tree", async (how) => {
  const raw = launcher();
  const config = writeConfig({ state: "memory", servers: { raw: raw.entry } });
  const script = start(fixture("mesh-script.js", config, "raw_echo", how === "SIGTERM" ? "wait" : "exit"));
  await expect.poll(() => script.stdout).toContain("hello");

  if (how === "SIGTERM") script.child.kill("SIGTERM");

  expect(raw.pids()).toHaveLength(2);
  await expect.poll(raw.running).toEqual([]);
});

test("a child that exits during a write fails it as possibly delivered, and the next call gets a new one", async () => {
  const raw = rawStdio({ tools: { crash: () => process.exit(1) } });
  const mesh = await openMesh({ servers: { raw: raw.entry } });

  expect(await failureOf(mesh.call("raw_crash"))).toMatchObject({ delivery: "unknown" });

  expect(await say(mesh, "raw_echo", { text: "back" })).toBe("back");
  expect(raw.seen("tools/call").map(({ params }) => params.name)).toEqual(["crash", "echo"]);
});

test("a child hears of an abort, which is no fault of the server's", async () => {
  const raw = rawStdio();
  const mesh = await openMesh({ servers: { raw: raw.entry } });
  const user = new AbortController();
  const failure = failureOf(mesh.call("raw_hang", {}, { signal: user.signal }));
  await expect.poll(() => raw.seen("tools/call")).toHaveLength(1);

  user.abort();

  expect(await failure).toMatchObject({ delivery: "unknown" });
  const [{ id }] = raw.seen("tools/call");
  await expect.poll(() => raw.seen("notifications/cancelled")).toMatchObject([{ params: { requestId: id } }]);
  expect(statusOf(mesh).state).toBe("up");
});
