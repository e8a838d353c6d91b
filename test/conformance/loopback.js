// A preload for the suite, whose mock servers name no host and would listen on every interface. They read their port
// right after `listen`, which a host would make asynchronous, so the address goes in one step further down.
import { Server } from "node:net";

const bind = Server.prototype._listen2;

Server.prototype._listen2 = function (address, port, family, ...rest) {
  return bind.call(this, address ?? "127.0.0.1", port, address ? family : 4, ...rest);
};
