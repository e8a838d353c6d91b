// A preload for the suite, whose mock servers name no host and would listen on every interface.
import { Server } from "node:net";

const { listen } = Server.prototype;

Server.prototype.listen = function (port, ...rest) {
  const namesNoHost = typeof port === "number" && typeof rest[0] !== "string";
  return listen.call(this, port, ...(namesNoHost ? ["127.0.0.1", ...rest] : rest));
};
