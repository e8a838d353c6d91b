// A kit server. Those that are given the same `state` share a ledger.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { serve, ToolError } from "capmesh/server";
import { note, read, setup, waitFor } from "./journal.js";

const { folder, name, port, state = "kit-state", ledger } = setup;
const FORM = { message: "Who?", requestedSchema: { type: "object", properties: { name: { type: "string" } } } };

/** It waits for the file `before`, has its effect, and waits for the file `until`. */
async function run({ id, refusals = 0, asks, before, until }, { elicit }) {
  if (note(`arrival-${id}`) <= refusals) throw new ToolError("Not now.", { nothingHappened: true });
  const signer = asks ? (await elicit(FORM, "who")).content.name : name;
  await waitFor(before);
  note(`effect-${id}`);
  await waitFor(until);
  return `${signer} ${randomUUID()}`;
}

const reconcile = ({ id }) => (read(`effect-${id}`) ? { happened: true, result: "found done" } : { happened: false });

const tools = [
  { name: "write", run },
  { name: "task", task: true, run },
  { name: "reconciling_write", run, reconcile },
  { name: "reconciling_task", task: true, run, reconcile },
];
const { url } = await serve({ name, tools, port, state: join(folder, state), ledger, drain: "100ms" });
console.log(url);
