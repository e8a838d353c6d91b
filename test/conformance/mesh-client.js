// The client that the suite tests: a mesh with the suite's mock as its one server. It uses all that the server offers.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { createMesh } from "capmesh";

/** A person gives up at some point. The mesh itself never starts a login. */
const MAX_LOGINS = 3;

const answer = {
  elicitation: ({ requestedSchema }) => ({
    action: "accept",
    content: requestedSchema?.properties?.confirmed ? { confirmed: true } : {},
  }),
  sampling: () => ({ role: "assistant", model: "none", content: { type: "text", text: "Hello." } }),
  roots: () => ({ roots: [] }),
};

function argumentsFor(name, mesh) {
  if (name === "add_numbers") return { a: 2, b: 3 };
  if (name === "valid_tool") return { region: "north" };
  if (name === "json_schema_echo")
    return { schema: mesh.capabilities().find((each) => each.name !== name).inputSchema };
  return {};
}

/** Resolves with the errors that it met. */
async function useEverything(mesh, { toolCalls }) {
  const calls = toolCalls ?? mesh.capabilities().map(({ name }) => ({ name, arguments: argumentsFor(name, mesh) }));
  const outcomes = await Promise.allSettled([
    ...calls.map((call) => mesh.call(call.name, call.arguments)),
    ...mesh.resources().map(({ uri }) => mesh.readResource(uri)),
    ...mesh.prompts().map(({ name }) => mesh.getPrompt(name)),
  ]);
  return outcomes.flatMap(({ reason }) => reason ?? []);
}

async function play({ scenario, context, url }, note) {
  const oauth = {
    grant: scenario.startsWith("auth/client-credentials") ? "client_credentials" : undefined,
    clientId: context.client_id,
    clientSecret: context.client_secret,
    privateKey: context.private_key_pem,
    algorithm: context.signing_algorithm,
    clientMetadataUrl: "https://conformance-test.local/client-metadata.json",
  };
  const log = (_, message) => note(message);
  const logger = { debug() {}, info: log, warn: log, error: log };
  const mesh = await createMesh(
    { servers: { mock: { url, namespace: "", oauth } }, state: "memory" },
    { answer, logger },
  );
  try {
    for (let logins = 0; logins < MAX_LOGINS; logins++) {
      const errors = await useEverything(mesh, context);
      for (const { message } of errors) note(message);
      if (![...mesh.status(), ...errors.map(({ fault }) => fault)].some(({ step }) => step === "login")) return;
      // The suite's authorization servers ask nobody, so following their redirect is all that a browser would do.
      await mesh.login("mock", { open: fetch });
    }
  } finally {
    await mesh.close();
  }
}

// The suite starts all its clients at once. Each is only a relay to this process, which loads capmesh once and plays
// one scenario at a time, so that those that measure time are not starved.
let turn = Promise.resolve();
const server = createServer(async (request, response) => {
  const asked = await json(request);
  const note = (line) => response.write(`${line}\n`);
  turn = turn
    .then(() => play(asked, note))
    .catch((error) => note(error.stack))
    .then(() => response.end());
});
await once(server.listen(0, "127.0.0.1"), "listening");
console.log(`http://127.0.0.1:${server.address().port}/`);
