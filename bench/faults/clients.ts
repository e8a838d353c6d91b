// The two contenders, behind one interface.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import {
  Annotation,
  Command,
  INTERRUPT,
  isInterrupted,
  MemorySaver,
  type RetryPolicy,
  START,
  StateGraph,
} from "@langchain/langgraph";
import { createMCPElicitationResume, MCPAdapter } from "@langchain/mcp-adapters";
import { createMesh, MeshError } from "capmesh";
import type { Era } from "../setup.js";

export interface Client {
  /** Resolves with the result's text. */
  call(tool: string, args: Record<string, unknown>): Promise<string>;
  close(): Promise<void>;
}

export interface ClientSetup {
  /** Replicas of one server. */
  readonly urls: readonly string[];
  readonly folder: string;
  readonly era?: Era;
  /** The idempotency key of every call. */
  readonly key?: string;
  /** Tunes the adapter for reads over replicas. capmesh keeps its defaults. */
  readonly onlyReads?: boolean;
}

/** What the node of the graph is given for one call. */
type Trying = { attempt(): Promise<unknown> };

const ANSWER = { action: "accept", content: { name: "Ada" } } as const;
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };

const FOR_READS = {
  timeoutMs: 500,
  retryPolicy: { initialInterval: 10, jitter: false, retryOn: () => true },
};

export const ADAPTER_SETUP = [
  "adapter: @langchain/mcp-adapters in a one-node graph with LangGraph's default retry policy (3 attempts).",
  "It has no replicas, so the node takes them in turn, and the next at each retry.",
  `In case 1 it is also tuned: a timeout of ${FOR_READS.timeoutMs} ms, which suits only quick reads, and retries after ${FOR_READS.retryPolicy.initialInterval} ms.`,
  "It has no keys, so a key goes in an Idempotency-Key header. A kit server honours that, and a plain server does not.",
  "It has no gateway, so in case 3 it calls the server itself, and the process that is killed is the caller.",
];

export async function openMesh({ urls, folder, key }: ClientSetup): Promise<Client> {
  const config = { servers: { server: { urls: [...urls], namespace: "" } }, state: join(folder, "mesh-state") };
  const mesh = await createMesh(config, { logger: SILENT, answer: { elicitation: () => ANSWER } });
  return {
    async call(tool, args) {
      const { content, isError } = await mesh.call(tool, args, { key });
      const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
      if (isError) throw new Error(text);
      return text;
    },
    close: () => mesh.close(),
  };
}

export async function openAdapter({ urls, era = "modern", key, onlyReads }: ClientSetup): Promise<Client> {
  const headers = key === undefined ? undefined : { "idempotency-key": key };
  const defaultToolTimeout = onlyReads ? FOR_READS.timeoutMs : undefined;
  const adapters = urls.map(
    (url) => new MCPAdapter({ servers: { server: { url, headers, mode: era } }, defaultToolTimeout }),
  );
  const replicas = await Promise.all(adapters.map((adapter) => adapter.listTools()));

  const State = Annotation.Root({ text: Annotation<string> });
  const retryPolicy: RetryPolicy = { ...(onlyReads && FOR_READS.retryPolicy), logWarning: false };
  const graph = new StateGraph(State)
    .addNode("call", async (_state, { configurable }) => ({ text: String(await (configurable as Trying).attempt()) }), {
      retryPolicy,
    })
    .addEdge(START, "call")
    // A question is an interrupt, which needs a checkpointer.
    .compile({ checkpointer: onlyReads ? undefined : new MemorySaver() });

  let calls = 0;
  return {
    async call(name, args) {
      let turn = calls++;
      const attempt = () => {
        const tool = replicas[turn++ % replicas.length]?.find((each) => each.name === `server_${name}`);
        if (!tool) throw new Error(`The adapter has no tool ${name}`);
        return tool.invoke(args);
      };
      const config = { configurable: { thread_id: randomUUID(), attempt } };
      const state = await graph.invoke({ text: "" }, config);
      const [question] = isInterrupted(state) ? state[INTERRUPT] : [];
      if (!question) return state.text;
      const resume = createMCPElicitationResume(question, { who: ANSWER });
      return (await graph.invoke(new Command({ resume }), config)).text;
    },
    close: async () => void (await Promise.all(adapters.map((adapter) => adapter.close()))),
  };
}

/** How a call ended, in a word or two: `result`, or the kind of failure. */
export function endOf(call: Promise<string>): Promise<{ end: string; text?: string }> {
  return call.then(
    (text) => ({ end: "result", text }),
    (error: Error) => {
      if (error instanceof MeshError) return { end: error.code };
      return { end: error.message.includes("may or may not have taken effect") ? "outcome_unknown" : "error" };
    },
  );
}
