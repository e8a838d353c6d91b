// A network in front of `target` that loses the first `lose` replies to a call, once the server has sent all of one.
import { createServer, request as send } from "node:http";
import { buffer } from "node:stream/consumers";
import { note, setup } from "./journal.js";

async function relay(request, response) {
  const body = await buffer(request);
  const { id, lose = 0 } = JSON.parse(body.toString() || "{}").params?.arguments ?? {};
  const { host: _, ...headers } = request.headers;
  const cut = () => response.destroy();
  const onward = send(setup.target, { method: request.method, headers, agent: false }, (reply) => {
    reply.on("error", cut);
    if (lose > 0 && note(`reply-${id}`) <= lose) reply.resume().on("end", cut);
    else reply.pipe(response.writeHead(reply.statusCode, { ...reply.headers, connection: "keep-alive" }));
  });
  response.on("close", () => onward.destroy());
  onward.on("error", cut).end(body);
}

const server = createServer((request, response) => relay(request, response).catch(() => response.destroy()));
server.listen(0, setup.host, () => console.log(`http://${setup.host}:${server.address().port}/mcp`));
