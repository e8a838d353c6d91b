// Each way into capmesh, behind one face, so that one table can be run against them all.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect } from "vitest";
import { createMesh } from "../../src/index.js";
import { serve } from "../../src/server/index.js";
import { writeConfig } from "../support/files.js";
import { recordingLogger, textOf } from "../support/mesh.js";
import { CLI, capmesh } from "../support/processes.js";
import { bearer, faultOf } from "./bank.js";

/** Each takes the `stage`, and gives `as(caller)`, `approve(id)` and, where a lock applies, `lock()`. */
export const ENTRIES = {
  "the gateway over modern HTTP": (stage) => gatewayOnHttp(stage, "modern"),
  "the gateway over legacy HTTP": (stage) => gatewayOnHttp(stage, "legacy"),
  "the gateway on stdio": gatewayOnStdio,
  "the library": library,
  "the kit": kit,
};

async function gatewayOnHttp(stage, era) {
  const file = await configFile(stage);
  const child = spawn(process.execPath, [CLI, "serve", "--config", file, "--port", "0"], { stdio: "pipe" });
  const exited = once(child, "close");
  stage.atEnd(() => child.kill() && exited);
  child.stderr.resume();
  const [url] = /http\S+/.exec(String(await once(child.stdout, "data")));
  return { ...commandLine(file), as: (caller) => overHttp(stage, url, era, caller) };
}

async function gatewayOnStdio(stage) {
  const file = await configFile(stage);
  const server = { command: process.execPath, args: [CLI, "serve", "--config", file, "--stdio"], stderr: "ignore" };
  const transport = (caller) => new StdioClientTransport({ ...server, env: { CAPMESH_KEY: `${caller}-key` } });
  return { ...commandLine(file), as: (caller) => overMcp(stage, transport(caller), "legacy") };
}

async function library(stage) {
  const file = await configFile(stage);
  const mesh = await createMesh(file, { logger: recordingLogger() });
  stage.atEnd(() => mesh.close());
  const thrown = ({ code, message, id, retryAfterMs }) => ({ code, message, id, retryAfterMs });
  return {
    approve: (id) => mesh.review.approve(id, "test"),
    lock: () =>
      commandLine(file)
        .lock()
        .then(() => mesh.refresh()),
    as(caller) {
      const own = mesh.as({ id: caller, role: caller });
      return {
        call: (name, args, key) => own.call(name, args, { key }).then(answered, thrown),
        read: (uri) => own.readResource(uri).then(({ contents }) => ok(contents[0].text), thrown),
        prompt: (name) => own.getPrompt(name).then(() => ok(), thrown),
        lists: async () => ({
          tools: own.capabilities().map(({ alias }) => alias),
          prompts: own.prompts().map(({ name }) => name),
          resources: own.resources().map(({ uri }) => uri),
        }),
      };
    },
  };
}

async function kit(stage) {
  const server = await openBank(stage, stage.rules);
  return {
    approve: (id) => server.review.approve(id, "test"),
    as: (caller) => overHttp(stage, server.url, "modern", caller),
  };
}

async function openBank({ offers, atEnd }, rules) {
  const options = { name: "bank", port: 0, state: "memory", drain: "100ms", logger: recordingLogger() };
  const server = await serve({ ...options, ...offers, ...rules });
  atEnd(() => server.close());
  return server;
}

async function configFile(stage) {
  const { url } = await openBank(stage);
  return writeConfig({ servers: { bank: { url, namespace: "" } }, ...stage.rules }, stage.folder);
}

function commandLine(file) {
  const run = async (...args) => expect(await capmesh([...args, "--config", file])).toMatchObject({ code: 0 });
  return { approve: (id) => run("review", "approve", id), lock: () => run("lock") };
}

async function overHttp(stage, url, era, caller) {
  const seen = { retryAfter: null };
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers: bearer(`${caller}-key`) },
    async fetch(input, init) {
      const response = await fetch(input, init);
      if (init.method === "POST") seen.retryAfter = response.headers.get("retry-after");
      return response;
    },
  });
  return { ...(await overMcp(stage, transport, era)), seen };
}

async function overMcp({ atEnd }, transport, era) {
  const versionNegotiation = { mode: era === "modern" ? { pin: "2026-07-28" } : "legacy" };
  const client = new Client({ name: "test", version: "1.0.0" }, { versionNegotiation });
  atEnd(() => client.close());
  await client.connect(transport);
  const thrown = (error) => error.data?.["capmesh/fault"] ?? Promise.reject(error);
  return {
    call: (name, args = {}, key) =>
      client.callTool({ name, arguments: args, _meta: { "capmesh/idempotencyKey": key } }).then(answered, thrown),
    read: (uri) => client.readResource({ uri }).then(({ contents }) => ok(contents[0].text), thrown),
    prompt: (name) => client.getPrompt({ name }).then(() => ok(), thrown),
    lists: async () => ({
      tools: (await client.listTools()).tools.map(({ name }) => name),
      prompts: (await client.listPrompts()).prompts.map(({ name }) => name),
      resources: (await client.listResources()).resources.map(({ uri }) => uri),
    }),
  };
}

const ok = (text) => ({ code: "ok", text });

const answered = (result) => faultOf(result) ?? { code: result.isError ? "tool_error" : "ok", text: textOf(result) };
