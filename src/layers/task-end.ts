import { asObject, type JsonObject } from "../core/json.js";
import { errorOf, fault, type Outcome } from "../core/outcome.js";
import { INTERNAL_ERROR, isRpcError } from "../wire/json-rpc.js";
import { decodeReply } from "../wire/mcp/decode-reply.js";

/** What the call that started a task comes to, once the task is over. */
export function endOfTask({ status, result, error }: Readonly<JsonObject>): Outcome | undefined {
  if (status === "completed") return decodeReply({ result: asObject(result) });
  if (status === "cancelled") return fault("cancelled", "The task was cancelled.", { delivery: "unknown" });
  if (status !== "failed") return undefined;
  return isRpcError(error) ? decodeReply({ error }) : errorOf({ code: INTERNAL_ERROR, message: "The task failed" });
}
