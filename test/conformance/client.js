// The client that the suite tests: a mesh with the suite's mock as its one server. It uses all that the server offers.
import { createMesh } from "capmesh";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
/** A person gives up at some point. The mesh itself never starts a login. */
const MAX_LOGINS = 3;

const oauth = {
  grant: scenario.startsWith("auth/client-credentials") ? "client_credentials" : undefined,
  clientId: context.client_id,
  clientSecret: context.client_secret,
  privateKey: context.private_key_pem,
  algorithm: context.signing_algorithm,
  clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
};

const answer = {
  elicitation: ({ requestedSchema }) => ({
    action: "accept",
    content: requestedSchema?.properties?.confirmed ? { confirmed: true } : {},
  }),
  sampling: () => ({ role: "assistant", model: "none", content: { type: "text", text: "Hello." } }),
  roots: () => ({ roots: [] }),
};

const servers = { mock: { url: process.argv.at(-1), namespace: "", oauth, startTimeout: "2m" } };
const mesh = await createMesh({ servers, state: "memory" }, { answer });

function argumentsFor(name) {
  if (name === "add_numbers") return { a: 2, b: 3 };
  if (name === "valid_tool") return { region: "north" };
  if (name === "json_schema_echo")
    return { schema: mesh.capabilities().find((each) => each.name !== name).inputSchema };
  return {};
}

/** Resolves with the faults that it met. */
async function useEverything() {
  const calls = context.toolCalls ?? mesh.capabilities().map(({ name }) => ({ name, arguments: argumentsFor(name) }));
  const outcomes = await Promise.allSettled([
    ...calls.map((call) => mesh.call(call.name, call.arguments)),
    ...mesh.resources().map(({ uri }) => mesh.readResource(uri)),
    ...mesh.prompts().map(({ name }) => mesh.getPrompt(name)),
  ]);
  const errors = outcomes.flatMap(({ reason }) => reason ?? []);
  for (const { message } of errors) console.error(message);
  return errors.map(({ fault }) => fault);
}

async function needsLogin() {
  const faults = [...mesh.status().flatMap(({ replicas }) => replicas), ...(await useEverything())];
  return faults.some(({ step }) => step === "login");
}

try {
  // The suite's authorization servers ask nobody, so following their redirect is all that a browser would do.
  for (let logins = 0; (await needsLogin()) && logins < MAX_LOGINS; logins++) await mesh.login("mock", { open: fetch });
} finally {
  await mesh.close();
}
