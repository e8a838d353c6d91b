import { MeshError } from "../core/errors.js";
import { stringifyJson } from "../core/exact-json.js";
import { asArray, asObject, asString, type JsonObject } from "../core/json.js";
import { Mesh } from "../mesh/mesh.js";
import { faultResult } from "../wire/mcp/encode-reply.js";
import { objectOption } from "./object-option.js";
import { type CommonOptions, callerOf, settingsFrom, withEngine } from "./open.js";
import { complain, print, printJson } from "./output.js";

interface CallOptions extends CommonOptions {
  readonly args?: string;
  readonly key?: string;
}

export async function run(options: CallOptions, name: string): Promise<number> {
  const args = await objectOption("--args", options.args ?? "{}");
  const report = (result: JsonObject) => {
    if (options.json) printJson(result);
    else (result.isError ? complain : print)(forReading(result));
    return result.isError ? 1 : 0;
  };
  try {
    return await withEngine(await settingsFrom(options), async (engine) => {
      const mesh = new Mesh(engine, callerOf(options, engine), {});
      return report(await mesh.call(name, args, { key: options.key, signal: interruption() }));
    });
  } catch (error) {
    if (options.json && error instanceof MeshError) return report(faultResult(error.fault));
    throw error;
  }
}

/** Ctrl-C cancels the call, so that a write's fate is recorded and printed. A second one ends the process. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => controller.abort());
  return controller.signal;
}

function forReading({ content, structuredContent }: JsonObject): string {
  const blocks = asArray(content).map(asObject);
  if (blocks.length === 0 && structuredContent !== undefined) return stringifyJson(structuredContent, 2);
  const lines = blocks.map((block) => {
    const { text, uri, mimeType } = block.type === "resource" ? asObject(block.resource) : block;
    return asString(text) ?? `[${block.type}: ${uri ?? mimeType}; --json shows it whole]`;
  });
  return lines.join("\n");
}
