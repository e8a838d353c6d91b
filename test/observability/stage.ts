import { join } from "node:path";
import { expect } from "vitest";
import { defineTool, ToolError } from "../../src/server/index.js";
import { modernRequest } from "../support/clients.js";
import { ROOT } from "../support/files.js";
import { openKit } from "../support/mesh.js";
import { startServing } from "../support/processes.js";

export const script = (name, ...args) => ({
  command: process.execPath,
  args: [join(ROOT, "test/observability", name), ...args],
});

export const startShop = (env = {}) => startServing(script("shop.js"), { env });

/** A kit that lists the shop's `meta` and `order`, and turns every call away before it begins. */
export function openClosedShop() {
  const run = () => {
    throw new ToolError("Closed.", { nothingHappened: true });
  };
  return openKit({ tools: [defineTool({ name: "meta", effect: "read", run }), defineTool({ name: "order", run })] });
}

export const callTool = (url, name, { headers, ...params } = {}) =>
  modernRequest(url, "tools/call", { name, ...params }, { headers });

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

export const get = (url, path, headers = {}) => fetch(new URL(path, url), { headers });

/** Ends a process as an operator would, and waits for it. */
export async function stop({ child, exited }) {
  child.kill("SIGTERM");
  expect(await exited).toBe(0);
}

/** The samples in Prometheus's text format. `sum(name, labels)` is undefined where none matches. */
export function readMetrics(text) {
  const samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = "", value]) => ({
    name,
    labels: Object.fromEntries([...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map((pair) => pair.slice(1))),
    value: Number(value),
  }));
  const sum = (name, labels = {}) =>
    samples
      .filter((sample) => sample.name === name)
      .filter((sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value))
      .reduce((total, { value }) => (total ?? 0) + value, undefined);
  return { text, samples, sum };
}

export const scrape = async (url) => readMetrics(await (await get(url, "/metrics")).text());
