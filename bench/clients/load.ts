import { createHistogram } from "node:perf_hooks";
import { inspect } from "node:util";
import { type EchoArguments, echo } from "../echo.js";
import { commands } from "../probe.js";

export interface Load {
  readonly callers: number;
  readonly durationMs: number;
  readonly payload: number;
}

export interface LoadResult {
  readonly calls: number;
  readonly elapsedMs: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
}

export interface Client<Reply> {
  call(args: EchoArguments): Promise<Reply>;
  textOf(reply: Reply): unknown;
}

export type ToolResult = { readonly content: readonly { readonly type: string; readonly text?: unknown }[] };

export const firstText = ({ content }: ToolResult) => content[0]?.text;

let lastId = 0;

/** Makes this process a client that the runner can put to work. */
export function offerLoad<Reply>(client: Client<Reply>): void {
  commands.load = (load) => run(client, load);
  console.log("ready");
}

/** Each caller sends its next call when its last is answered. One wrong reply fails the run. */
async function run<Reply>(client: Client<Reply>, { callers, durationMs, payload }: Load): Promise<LoadResult> {
  const text = "x".repeat(payload);
  const latencies = createHistogram();
  const startedAt = performance.now();
  const keepCalling = async () => {
    let sentAt = performance.now();
    do {
      const args = { id: ++lastId, text };
      const reply = await client.call(args);
      if (client.textOf(reply) !== echo(args))
        throw new Error(`Call ${args.id} got a wrong reply: ${inspect(reply, { depth: 4, maxStringLength: 300 })}`);
      const now = performance.now();
      latencies.record(Math.ceil((now - sentAt) * 1e6));
      sentAt = now;
    } while (sentAt - startedAt < durationMs);
  };
  await Promise.all(Array.from({ length: callers }, keepCalling));
  return {
    calls: latencies.count,
    elapsedMs: performance.now() - startedAt,
    p50Ms: latencies.percentile(50) / 1e6,
    p99Ms: latencies.percentile(99) / 1e6,
  };
}
