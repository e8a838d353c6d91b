import { expect, test } from "vitest";
import { statusFault } from "./http-faults.js";

test.each([
  ["unsent", [301, 307, 400, 401, 403, 404, 413, 429]],
  ["unknown", [302, 303, 408, 409, 424, 499, 500, 503]],
])("a request is %s after any of %j", (delivery, statuses) => {
  for (const status of statuses)
    expect(statusFault("http://localhost", status, {}, "")).toMatchObject({ status, delivery });
});
