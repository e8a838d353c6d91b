import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { answeringClient, subscribe, wantLogs } from "./support/answering.js";
import { ERAS } from "./support/clients.js";
import { official, tempFolder } from "./support/files.js";
import { textOf } from "./support/mesh.js";
import { startGateway } from "./support/processes.js";

/** Shown to the client in a question. Nothing opens it. */
const PAGE = "http://127.0.0.1/consent";

describe.each(ERAS)("through the gateway, the official %s client", (era) => {
  test("has each feature of the everything server", async () => {
    const servers = { all: { ...official("everything"), env: { MARK: "from the config" } } };
    const client = await answeringClient((await startGateway({ servers })).url, era);
    const untried = new Set((await client.listTools()).tools.map(({ name }) => name));
    const call = (name, args = {}, options = {}, params = {}) => {
      untried.delete(`all_${name}`);
      return client.callTool({ name: `all_${name}`, arguments: args, ...params }, options);
    };
    const says = async (...args) => textOf(await call(...args));
    const session = { client, call, says, era };

    expect(client.getInstructions()).toContain("Everything Server");
    for (const check of [questions, plainTools, prompts, resources, progressAndLogs, tasks]) await check(session);
    expect([...untried]).toEqual([]);
  });

  test("cannot widen the filesystem server's folders with its roots", async () => {
    const [allowed, other] = [tempFolder(), tempFolder()];
    for (const folder of [allowed, other]) writeFileSync(join(folder, "a.txt"), "text");
    const server = official("filesystem", allowed);
    const { url } = await startGateway({ servers: { files: server, late: { ...server, lazy: true } } });
    const client = await answeringClient(url, era, "Ada", { roots: [{ uri: pathToFileURL(other).href }] });
    const read = (name, folder) =>
      client.callTool({ name: `${name}_read_text_file`, arguments: { path: join(folder, "a.txt") } });

    for (const name of ["files", "late", "files", "late"]) {
      expect(textOf(await read(name, allowed))).toBe("text");
      expect(textOf(await read(name, other))).toContain("Access denied");
      if (era === "modern") continue;
      const asked = client.asked.length;
      await client.sendRootsListChanged();
      await expect.poll(() => client.asked.length).toBeGreaterThan(asked);
    }
  });
});

async function questions({ client, call, says, era }) {
  expect(await says("get-roots-list")).toContain("file:///Ada");
  expect(await says("trigger-elicitation-request")).toContain("Name: Ada");
  expect(await says("trigger-sampling-request", { prompt: "hi" })).toContain("Ada says");
  expect(await says("trigger-url-elicitation", { url: PAGE })).toContain("User completed");
  expect(client.asked.at(-1)).toMatchObject({ mode: "url", url: PAGE });

  // A legacy client gets the error -32042 and calls again. A modern one is asked the same pages as questions.
  const needsVisit = () => call("trigger-url-elicitation", { url: PAGE, errorPath: true });
  const visit = { mode: "url", message: expect.stringContaining("prerequisite") };
  if (era === "legacy")
    await expect(needsVisit()).rejects.toMatchObject({ code: -32042, data: { elicitations: [visit] } });
  expect(textOf(await needsVisit())).toContain("User completed");
  if (era === "modern") expect(client.asked.at(-2)).toMatchObject(visit);
}

async function plainTools({ call, says }) {
  expect(await says("echo", { message: "你好" })).toBe("Echo: 你好");
  expect(await says("get-sum", { a: 2, b: 3 })).toContain("is 5");
  expect(JSON.parse(await says("get-env")).MARK).toBe("from the config");
  expect((await call("get-tiny-image")).content[1]).toMatchObject({ type: "image", mimeType: "image/png" });
  const annotated = await call("get-annotated-message", { messageType: "error", includeImage: true });
  expect(annotated.content).toMatchObject([{ annotations: { priority: 1 } }, { type: "image" }]);
  const weather = await call("get-structured-content", { location: "Chicago" });
  expect(weather.structuredContent).toEqual(JSON.parse(textOf(weather)));
}

async function prompts({ client }) {
  const cases = {
    "all_simple-prompt": [{}, "simple prompt"],
    "all_args-prompt": [{ city: "Oslo" }, "Oslo"],
    "all_completable-prompt": [{ department: "Sales", name: "Eve" }, "Eve"],
    "all_resource-prompt": [{ resourceType: "Text", resourceId: "2" }, "demo://resource/dynamic/text/2"],
  };
  expect((await client.listPrompts()).prompts.map(({ name }) => name).sort()).toEqual(Object.keys(cases).sort());
  for (const [name, [args, text]] of Object.entries(cases))
    expect(JSON.stringify(await client.getPrompt({ name, arguments: args }))).toContain(text);
  const { completion } = await client.complete({
    ref: { type: "ref/prompt", name: "all_completable-prompt" },
    argument: { name: "name", value: "" },
    context: { arguments: { department: "Sales" } },
  });
  expect(completion.values).toContain("Eve");
}

async function resources({ client, call }) {
  const read = async (uri) => (await client.readResource({ uri })).contents[0];
  const [{ uri }] = (await client.listResources()).resources;
  expect(await read(uri)).toMatchObject({ uri, text: expect.stringContaining("Everything") });
  const { resourceTemplates } = await client.listResourceTemplates();
  expect(resourceTemplates).toHaveLength(2);
  const { completion } = await client.complete({
    ref: { type: "ref/resource", uri: resourceTemplates[0].uriTemplate },
    argument: { name: "resourceId", value: "7" },
  });
  expect(completion.values).toEqual(["7"]);
  const [, blob, text] = (await call("get-resource-links", { count: 2 })).content;
  expect([await read(blob.uri), await read(text.uri)]).toMatchObject([
    { blob: expect.any(String) },
    { text: expect.stringContaining("Resource 2") },
  ]);
  const embedded = await call("get-resource-reference", { resourceType: "Text", resourceId: 3 });
  expect(embedded.content[1].resource.uri).toBe("demo://resource/dynamic/text/3");

  await subscribe(client, uri);
  await call("toggle-subscriber-updates");
  await expect.poll(() => client.heard("resources/updated")[0]).toMatchObject({ uri });
  await call("toggle-subscriber-updates");

  const [link] = (await call("gzip-file-as-resource", { name: "a.gz", data: "data:text/plain,packed" })).content;
  expect(gunzipSync(Buffer.from((await read(link.uri)).blob, "base64")).toString()).toBe("packed");
  await expect.poll(() => client.heard("resources/list_changed")).not.toEqual([]);
  expect((await client.listResources()).resources.map(({ uri }) => uri)).toContain(link.uri);
}

async function progressAndLogs({ client, call, says }) {
  const steps = [];
  const long = "trigger-long-running-operation";
  expect(await says(long, { duration: 0.3, steps: 3 }, { onprogress: (step) => steps.push(step) })).toContain(
    "completed",
  );
  expect(steps[0]).toEqual({ progress: 1, total: 3 });
  const abort = new AbortController();
  const options = { signal: abort.signal, onprogress: () => abort.abort() };
  await expect(call(long, { duration: 20, steps: 200 }, options)).rejects.toThrow(/abort/i);

  await call("toggle-simulated-logging", {}, {}, await wantLogs(client, "debug"));
  await expect.poll(() => client.heard("message").some(({ data }) => /level.message/.test(data))).toBe(true);
  await call("toggle-simulated-logging");
}

async function tasks({ says }) {
  const stages = [];
  const onprogress = ({ message }) => stages.push(message);
  const [report, sampled, elicited] = await Promise.all([
    says("simulate-research-query", { topic: "python", ambiguous: true }, { onprogress }),
    says("trigger-sampling-request-async", { prompt: "hi" }),
    says("trigger-elicitation-request-async"),
  ]);
  expect(report).toMatch(/Research Report: python[\s\S]*Clarification/);
  expect(stages).toContainEqual(expect.stringContaining("Analyzing"));
  expect(sampled).toMatch(/COMPLETED[\s\S]*Ada says/);
  expect(elicited).toMatch(/COMPLETED[\s\S]*Name: Ada/);
}
