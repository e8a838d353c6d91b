import { renameSync, rmSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { sdkClient } from "./support/clients.js";
import { fixture, writeConfig } from "./support/files.js";
import { serveTools, textResult } from "./support/listing.js";
import { openMesh, textOf } from "./support/mesh.js";
import { startGateway } from "./support/processes.js";

const labelled = (label) => fixture("labelled-server.js", label);
const configOf = (servers) => JSON.stringify({ state: "memory", servers }, null, 2);

function saveByRename(file, text) {
  writeFileSync(`${file}.new`, text);
  renameSync(`${file}.new`, file);
}

function isRunning(answer) {
  try {
    return process.kill(Number(answer.split(" ")[1]), 0);
  } catch {
    return false;
  }
}

/** Keeps four calls running until `stop`. `labels` gives each distinct answer or error so far. */
function keepCalling(call) {
  const answers = new Set();
  let isStopped = false;
  const loops = Array.from({ length: 4 }, async () => {
    while (!isStopped) answers.add(await call());
  }).map((loop) => loop.catch((error) => answers.add(String(error))));
  return {
    labels: () => [...answers].map((answer) => answer.replace(/ \d+$/, "")),
    async stop() {
      isStopped = true;
      await Promise.all(loops);
    },
  };
}

const FACES = {
  async library(file) {
    const mesh = await openMesh(file);
    return {
      call: (name) => mesh.call(name).then(textOf),
      names: async () => mesh.capabilities().map(({ name }) => name),
      log: () => mesh.logs.map(({ message }) => message).join("\n"),
    };
  },
  async gateway(file) {
    const gateway = await startGateway(undefined, { file });
    const client = await sdkClient(gateway.url, "legacy");
    return {
      call: (name) => client.callTool({ name }).then(textOf),
      names: async () => (await client.request({ method: "tools/list" })).tools.map(({ name }) => name),
      log: () => gateway.stderr,
    };
  },
};

describe.each(Object.keys(FACES))("the %s watches its file", (face) => {
  test("saves add, change and remove servers, and no call is lost", async () => {
    const kept = labelled("kept");
    const file = writeConfig(configOf({ kept, changed: labelled("v1") }));
    const { call, names } = await FACES[face](file);
    const [keptAnswer, firstAnswer] = [await call("kept_label"), await call("changed_label")];
    const calls = keepCalling(() => call("changed_label"));

    writeFileSync(file, configOf({ kept, changed: labelled("v2"), added: labelled("added") }));
    await expect.poll(calls.labels).toEqual(["v1", "v2"]);
    await expect.poll(names).toEqual(["kept_label", "changed_label", "added_label"]);
    const addedAnswer = await call("added_label");
    saveByRename(file, configOf({ kept, changed: labelled("v3") }));
    await expect.poll(calls.labels).toEqual(["v1", "v2", "v3"]);
    await expect.poll(() => [firstAnswer, addedAnswer].filter(isRunning)).toEqual([]);
    await calls.stop();

    expect(calls.labels()).toEqual(["v1", "v2", "v3"]);
    expect(await names()).toEqual(["kept_label", "changed_label"]);
    expect(await call("kept_label")).toBe(keptAnswer);
  });

  test("a broken save keeps the last good config and says why, and the next good one counts", async () => {
    const url = await serveTools([{ name: "t" }], () => textResult("ran"));
    const file = writeConfig(`state: memory\nservers:\n  a:\n    url: ${url}`);
    const { call, names, log } = await FACES[face](file);

    saveByRename(file, `state: memory\nservers:\n  a:\n    ulr: ${url}`);
    await expect.poll(log).toMatch(/last good one stays.*capmesh\.yaml:4:5: servers\.a\.ulr: .*`url`/);
    rmSync(file);
    await expect.poll(log).toContain("there is no such file");
    expect(await call("a_t")).toBe("ran");

    writeFileSync(file, `state: memory\nservers:\n  b:\n    url: ${url}`);
    await expect.poll(names).toEqual(["b_t"]);
  });
});

describe("mesh.add and mesh.remove", () => {
  test("a server that is removed finishes its running call, and takes no more", async () => {
    let finish = null;
    const url = await serveTools(
      [{ name: "t" }],
      () =>
        new Promise((resolve) => {
          finish = resolve;
        }),
    );
    const mesh = await openMesh({ servers: {} });
    await mesh.add("a", { type: "http", url });
    const running = mesh.call("a_t");
    await expect.poll(() => finish).not.toBeNull();

    await mesh.remove("a");
    await expect(mesh.call("a_t")).rejects.toMatchObject({ code: "not_found" });
    finish(textResult("ran"));

    expect(textOf(await running)).toBe("ran");
    await expect(mesh.remove("a")).rejects.toThrow("There is no server `a`.");
  });

  test("a wrong entry is refused, and the server that it would replace stays", async () => {
    const url = await serveTools([{ name: "t" }]);
    const mesh = await openMesh({ servers: { a: { url } } });

    await expect(mesh.add("a", { ulr: url })).rejects.toThrow("servers.a.ulr: Unknown key. Did you mean `url`?");

    expect(mesh.status()).toMatchObject([{ name: "a", state: "up" }]);
  });

  test("both outlast a save of the file", async () => {
    const server = { url: await serveTools([{ name: "t" }]) };
    const file = writeConfig(configOf({ removed: server }));
    const mesh = await openMesh(file);
    await mesh.add("added", server);
    await mesh.remove("removed");

    writeFileSync(file, configOf({ removed: server, saved: server }));

    await expect.poll(() => mesh.capabilities().map(({ name }) => name)).toEqual(["saved_t", "added_t"]);
  });
});
