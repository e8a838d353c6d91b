// What the scenarios on a server's questions, and on tasks, ask a server to offer.
import { setTimeout as sleep } from "node:timers/promises";
import { ToolError } from "capmesh/server";
import { z } from "zod";
import { prompt, tool } from "./fixture-content.js";

const STRING = { type: "string" };
const BOOLEAN = { type: "boolean" };

const form = (message, properties) => ({ message, requestedSchema: { type: "object", properties } });
const NAME = form("What is your name?", { name: STRING });
const CONFIRM = form("Are you sure?", { ok: BOOLEAN });
const request = (text) => ({ messages: [{ role: "user", content: { type: "text", text } }], maxTokens: 100 });
const titled = (...values) => values.map((value) => ({ const: value, title: value.toUpperCase() }));
const OPTIONS = { type: "string", enum: ["option1", "option2", "option3"] };

const DEFAULTS = form("Change what you like.", {
  name: { type: "string", default: "John Doe" },
  age: { type: "integer", default: 30 },
  score: { type: "number", default: 95.5 },
  status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
  verified: { type: "boolean", default: true },
});

const ENUMS = form("Choose.", {
  untitledSingle: OPTIONS,
  titledSingle: { type: "string", oneOf: titled("value1", "value2", "value3") },
  legacyEnum: { type: "string", enum: ["opt1", "opt2", "opt3"], enumNames: ["One", "Two", "Three"] },
  untitledMulti: { type: "array", items: OPTIONS },
  titledMulti: { type: "array", items: { anyOf: titled("value1", "value2", "value3") } },
});

const greetUser = async (_, { elicit }) => `Hello, ${(await elicit(NAME, "user_name")).content?.name}!`;
const askModel = async (_, { sample }) =>
  (await sample(request("Name France's capital."), "capital_question")).content.text;
const confirm = async (_, { elicit }) => `state-ok: ${(await elicit(CONFIRM, "confirm")).action}`;

const questions = [
  tool(
    "test_sampling",
    async (args, { sample }) => `LLM response: ${(await sample(request(args.prompt))).content.text}`,
    {
      input: z.object({ prompt: z.string() }),
    },
  ),
  tool("test_elicitation", ({ message }, { elicit }) => elicit(form(message, { username: STRING, email: STRING })), {
    input: z.object({ message: z.string() }),
  }),
  tool("test_elicitation_sep1034_defaults", (_, { elicit }) => elicit(DEFAULTS)),
  tool("test_elicitation_sep1330_enums", (_, { elicit }) => elicit(ENUMS)),
  tool("test_missing_capability", askModel),
  tool("test_streaming_elicitation", greetUser),
  tool("test_input_required_result_elicitation", greetUser),
  tool("test_input_required_result_sampling", askModel),
  tool("test_input_required_result_list_roots", (_, { roots }) => roots("client_roots")),
  tool("test_input_required_result_request_state", confirm),
  tool("test_input_required_result_tampered_state", confirm),
  tool("test_input_required_result_multiple_inputs", (_, { elicit, sample, roots }) =>
    Promise.all([elicit(NAME, "user_name"), sample(request("Say hello."), "greeting"), roots("client_roots")]),
  ),
  tool("test_input_required_result_multi_round", async (_, { elicit }) => [
    await elicit(NAME, "step1"),
    await elicit(form("Which colour?", { color: STRING }), "step2"),
  ]),
  tool("test_input_required_result_capabilities", (args, context) =>
    Promise.all([
      context.canAsk("elicitation") && greetUser(args, context),
      context.canAsk("sampling") && askModel(args, context),
    ]),
  ),
];

const named = { input: z.object({ name: z.string() }) };
const failWith = (error) => () => Promise.reject(error);

const tasks = [
  tool("greet", ({ name }) => `Hello, ${name}!`, named),
  tool("slow_compute", ({ seconds, label }, { signal }) => sleep(seconds * 1000, `Computed ${label}.`, { signal }), {
    input: z.object({ seconds: z.number(), label: z.string().optional() }),
    task: true,
  }),
  tool("failing_job", failWith(new ToolError("The job failed.")), { task: "required" }),
  tool("protocol_error_job", failWith(new Error("The job crashed.")), { task: true }),
  tool("confirm_delete", confirm, { input: z.object({ filename: z.string() }), task: true }),
  tool("multi_input", (_, { elicit }) => Promise.all([elicit(NAME), elicit(CONFIRM)]), { task: true }),
  tool("test_tool_with_task", greetUser, { task: "required", askFirst: () => ({ user_name: NAME }) }),
];

export const tools = [...questions, ...tasks];

export const prompts = [
  prompt("test_input_required_result_prompt", async (_, { elicit }) => {
    const { content } = await elicit(form("Which context?", { context: STRING }), "user_context");
    return `Answer in this context: ${content?.context}`;
  }),
];
