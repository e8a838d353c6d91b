import { type Call, isTaskMethod } from "../core/call.js";
import { asObject, EMPTY, type JsonObject, mapValues } from "../core/json.js";
import { canAnswer, knowsTasks, type Question, TASKS_EXTENSION } from "../core/messages.js";
import { type Fault, fault, missingCapability, NO_ATTEMPTS, type Outcome, resultOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import { TaskRunner } from "../tasks/task-runner.js";
import { type UriVariables, uriMatcher } from "../wire/uri-template.js";
import { missingFor } from "./context.js";
import type { Prompt, Resource, Tool } from "./define.js";
import { outcomeOfError, taskEndOf } from "./failures.js";
import { isTemplate, type Offers } from "./lists.js";
import { complete, getPrompt, noResource, readResource } from "./run-items.js";
import { invalidArguments, reconcileTool, runTool } from "./run-tool.js";
import { parseWith } from "./schemas.js";

/** The end of a kit server's pipeline: the user's own functions. */
export class LocalServer {
  running = 0;
  readonly #runtime: Runtime;
  readonly #subscribers = new Set<Call>();
  #tools = new Map<string, Tool>();
  #prompts = new Map<string, Prompt>();
  #resources = new Map<string, Resource>();
  #templates: { resource: Resource; match: (uri: string) => UriVariables | undefined }[] = [];
  #tasks: TaskRunner | undefined;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  offer({ tools = [], prompts = [], resources = [] }: Offers): void {
    this.#tools = new Map(tools.map((tool) => [tool.name, tool]));
    this.#prompts = new Map(prompts.map((prompt) => [prompt.name, prompt]));
    this.#resources = new Map(resources.map((resource) => [resource.uri, resource]));
    this.#templates = resources.filter(isTemplate).map((resource) => ({ resource, match: uriMatcher(resource.uri) }));
    if (!tools.some(({ task }) => task)) return;
    this.#tasks ??= new TaskRunner(this.#runtime, (call, isRepeat) =>
      this.#guard(call, this.#runNow(call, call.name, isRepeat)).then(taskEndOf),
    );
  }

  readonly handle = async (call: Call): Promise<Outcome> => {
    this.running++;
    const outcome = await this.#guard(call, this.#dispatch(call));
    this.running--;
    return outcome;
  };

  canReconcile({ target }: Call): boolean {
    return this.#tools.get(target?.providers[0]?.name ?? "")?.reconcile !== undefined;
  }

  resourceUpdated(uri: string): void {
    for (const call of this.#subscribers) {
      if (call.name === uri) call.notify({ method: "notifications/resources/updated", params: { uri } });
    }
  }

  async close(drainMs: number): Promise<void> {
    await this.#tasks?.close(drainMs);
  }

  #guard(call: Call, running: Promise<Outcome>): Promise<Outcome> {
    return running.catch((error) => outcomeOfError(error, call, this.#runtime.logger));
  }

  #dispatch(call: Call): Promise<Outcome> {
    const name = call.target?.providers[0]?.name ?? call.name;
    if (call.method !== "tools/call") return this.#serveOther(call, name);
    const tool = this.#tools.get(name);
    const isRepeat = call.claim?.isRepeat === true;
    // A client that has its calls followed gains nothing from a task in this very process.
    return tool?.task && !call.isFollowed && !isRepeat
      ? this.#startTask(tool, call)
      : this.#runNow(call, name, isRepeat);
  }

  #runNow(call: Call, name: string, isRepeat: boolean): Promise<Outcome> {
    const tool = this.#tools.get(name);
    if (!tool) return Promise.resolve(fault("not_found", `There is no tool \`${name}\`.`));
    return isRepeat && (tool.effect ?? "write") === "write"
      ? reconcileTool(tool, call, this.#runtime.logger)
      : runTool(tool, call);
  }

  async #startTask(tool: Tool, call: Call): Promise<Outcome> {
    if (!this.#tasks || !knowsTasks(call.clientCapabilities)) {
      return tool.task === "required"
        ? unstarted(missingCapability({ extensions: { [TASKS_EXTENSION]: {} } }))
        : runTool(tool, call);
    }
    const args = await parseWith(tool.input, call.arguments);
    if (args.problem !== undefined) return invalidArguments(tool.name, args.problem);
    const answers = asObject(call.params.inputResponses);
    const forms = tool.askFirst?.(args.value as JsonObject) ?? {};
    if (Object.keys(forms).every((key) => Object.hasOwn(answers, key))) {
      const isRepeatable = call.target?.effect !== "write" || tool.reconcile !== undefined;
      return this.#tasks.start({ ...call, name: tool.name, key: call.claim?.key ?? call.key }, isRepeatable);
    }
    // Nothing is kept between the rounds, so the answers must come all together.
    const questions = mapValues(forms, (params): Question => ({ method: "elicitation/create", params }));
    const unanswerable = Object.values(questions).find((question) => !canAnswer(call.clientCapabilities, question));
    return unanswerable
      ? unstarted(missingFor(unanswerable))
      : { kind: "input", questions, state: undefined, attempts: NO_ATTEMPTS };
  }

  async #serveOther(call: Call, name: string): Promise<Outcome> {
    const { method, target } = call;
    if (isTaskMethod(method)) return this.#tasks?.handle(call) ?? fault("not_found", "There is no such task.");
    if (target?.kind === "prompt") {
      const prompt = this.#prompts.get(name) as Prompt;
      return method === "prompts/get" ? getPrompt(prompt, call) : complete(prompt.complete, call);
    }
    if (method === "completion/complete") return complete(this.#resources.get(name)?.complete, call);
    const found = this.#findResource(name);
    if (!found) return noResource(name);
    if (method === "resources/read") return readResource(found.resource, found.variables, call);
    this.#subscribers.add(call);
    call.lifetime?.on(() => this.#subscribers.delete(call));
    return resultOf(EMPTY);
  }

  #findResource(uri: string): { resource: Resource; variables: UriVariables } | undefined {
    const listed = this.#resources.get(uri);
    if (listed && !isTemplate(listed)) return { resource: listed, variables: {} };
    for (const { resource, match } of this.#templates) {
      const variables = match(uri);
      if (variables) return { resource, variables };
    }
    return undefined;
  }
}

/** A refusal from before the tool has begun, after which its key may be used again. */
function unstarted(refusal: Fault): Fault {
  return { ...refusal, delivery: "unsent" };
}
