import { sdkClient } from "./clients.js";

export const ANSWERS_ALL = { elicitation: { form: {}, url: {} }, sampling: {}, roots: { listChanged: true } };

/** Handlers for the three kinds of question, each of whose answers holds `name`. `asked` gets every question. */
export function answerers(name, asked = [], roots = [{ uri: `file:///${name}` }]) {
  const recording = (answer) => (params) => {
    asked.push(params);
    return answer(params);
  };
  return {
    elicitation: recording(({ mode }) => ({ action: "accept", content: mode === "url" ? undefined : { name } })),
    sampling: recording(() => ({ role: "assistant", model: "m", content: { type: "text", text: `${name} says` } })),
    roots: recording(() => ({ roots })),
  };
}

/** An official client that answers as `name`. It keeps the questions in `asked`, and the notifications in `heard`. */
export async function answeringClient(target, era, name = "Ada", { roots, ...own } = {}) {
  const asked = [];
  const heard = [];
  const handlers = { ...answerers(name, asked, roots), ...own };
  const client = await sdkClient(target, era, {
    capabilities: ANSWERS_ALL,
    prepare(client) {
      client.setRequestHandler("elicitation/create", ({ params }) => handlers.elicitation(params));
      client.setRequestHandler("sampling/createMessage", ({ params }) => handlers.sampling(params));
      client.setRequestHandler("roots/list", ({ params }) => handlers.roots(params));
      client.fallbackNotificationHandler = async (notification) => void heard.push(notification);
    },
  });
  const paramsOf = (kind) =>
    heard.filter(({ method }) => method === `notifications/${kind}`).map(({ params }) => params);
  return Object.assign(client, { asked, heard: paramsOf });
}

/** Asks for changes of the lists and for updates of these resources, in the way of the client's era. */
export async function subscribe(client, ...uris) {
  if (client.getProtocolEra() === "legacy") await Promise.all(uris.map((uri) => client.subscribeResource({ uri })));
  else await client.listen({ toolsListChanged: true, resourcesListChanged: true, resourceSubscriptions: uris });
}

/** Asks for log messages of this level. Returns what a modern client must then put in each request. */
export async function wantLogs(client, level) {
  if (client.getProtocolEra() === "modern") return { _meta: { "io.modelcontextprotocol/logLevel": level } };
  await client.setLoggingLevel(level);
  return {};
}
