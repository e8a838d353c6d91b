import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { AIMessage } from "@langchain/core/messages";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { describe, expect, test } from "vitest";
import { tools } from "../src/langgraph/index.js";
import { closedPort } from "./fixtures/raw-servers.js";
import { ERAS, sdkClient } from "./support/clients.js";
import { official, tempFolder, writeConfig } from "./support/files.js";
import { openMesh, textOf } from "./support/mesh.js";
import { CLI, startGateway } from "./support/processes.js";

/** A desktop client's config, as it would be pasted: three official servers and one that is dead. */
async function pastedConfig() {
  const folder = tempFolder();
  writeFileSync(join(folder, "a.txt"), "你好, world");
  const mcpServers = {
    files: official("filesystem", "."),
    memory: { ...official("memory"), env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") } },
    everything: official("everything"),
    dead: { type: "http", url: `http://127.0.0.1:${await closedPort()}/mcp` },
  };
  return writeConfig({ globalShortcut: "", mcpServers }, folder);
}

const CALLS = [
  { name: "files_read_text_file", args: { path: "a.txt" }, says: "你好, world" },
  {
    name: "memory_create_entities",
    args: { entities: [{ name: "Ada", entityType: "person", observations: [] }] },
    says: "Ada",
  },
  { name: "everything_get-sum", args: { a: 2, b: 3 }, says: "5" },
];

describe.each(ERAS)("the official %s client", (era) => {
  test.each(["HTTP", "stdio"])("lists and calls the official servers' tools over %s", async (transport) => {
    const file = await pastedConfig();
    const overStdio = { command: process.execPath, args: [CLI, "serve", "--stdio", "--config", file] };
    const client = await sdkClient(
      transport === "HTTP" ? (await startGateway(undefined, { file })).url : overStdio,
      era,
    );

    expect(client.getProtocolEra()).toBe(era);
    const names = (await client.listTools()).tools.map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(CALLS.map(({ name }) => name)));
    for (const { name, args, says } of CALLS)
      expect(textOf(await client.callTool({ name, arguments: args }))).toContain(says);
  });
});

test("a LangGraph ToolNode calls the official servers' tools, and the dead server is named", async () => {
  const mesh = await openMesh(await pastedConfig());
  const tool_calls = CALLS.map(({ name, args }, index) => ({ id: `call-${index}`, name, args }));

  const { messages } = await new ToolNode(await tools(mesh)).invoke({
    messages: [new AIMessage({ content: "", tool_calls })],
  });

  expect(messages.map(({ status, content }) => [status, content])).toEqual(
    CALLS.map(({ says }) => ["success", expect.stringContaining(says)]),
  );
  expect(mesh.logs).toEqual([expect.objectContaining({ level: "warn", server: "dead", step: "tcp" })]);
});
