// A process that makes one call with the adapter, to be killed in the middle of it.
import { openAdapter } from "./clients.js";

const { args, ...setup } = JSON.parse(String(process.argv[2]));
const client = await openAdapter(setup);
console.log("calling");
await client.call("write", args);
