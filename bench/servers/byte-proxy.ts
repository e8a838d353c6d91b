// The gateway's floor: node:http in, undici's `dispatch` out, and no look at the body.
import { Pool } from "undici";
import { ownTargetUrl } from "../setup.js";
import { listen } from "./listen.js";

const { origin, pathname: path } = ownTargetUrl();
const pool = new Pool(origin);

listen(({ method = "POST", rawHeaders }, response, body) =>
  pool.dispatch(
    { path, method, headers: rawHeaders, body },
    {
      onRequestStart() {},
      onResponseStart: (_controller, status, headers) => response.writeHead(status, headers),
      onResponseData: (_controller, chunk) => response.write(chunk),
      onResponseEnd: () => response.end(),
      onResponseError: (_controller, error) => response.destroy(error),
    },
  ),
);
