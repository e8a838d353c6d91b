import { onTestFinished } from "vitest";
import { createMesh } from "../../src/index.js";
import { serve } from "../../src/server/index.js";

/** A logger that keeps each message in `lines`. */
export function recordingLogger() {
  const lines = [];
  const record = (level) => (fields, message) => lines.push({ level, message, ...fields });
  return { lines, debug: record("debug"), info: record("info"), warn: record("warn"), error: record("error") };
}

/** A mesh that is closed when the running test ends. Its `logs` hold what it has logged. */
export async function openMesh(config, options = {}) {
  const logger = recordingLogger();
  const mesh = await createMesh(typeof config === "string" ? config : { state: "memory", ...config }, {
    logger,
    ...options,
  });
  onTestFinished(() => mesh.close());
  return Object.assign(mesh, { logs: logger.lines });
}

/** A kit server in this process, on a free port, that is closed when the running test ends. */
export async function openKit(options) {
  const logger = recordingLogger();
  const server = await serve({ name: "kit", port: 0, state: "memory", drain: "100ms", logger, ...options });
  onTestFinished(() => server.close());
  return Object.assign(server, { logs: logger.lines });
}

/** The mesh as that caller has it. `local` is the mesh's own. */
export const asCaller = (mesh, id) => (id === "local" ? mesh : mesh.as({ id }));

export function textOf(result) {
  return result.content.flatMap((block) => block.text ?? []).join("\n");
}
