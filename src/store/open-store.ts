import type { Clock } from "../core/clock.js";
import { ConfigError } from "../core/errors.js";
import { messageOf } from "../core/outcome.js";
import type { Store } from "../core/store.js";
import { openMemoryStore } from "./memory-store.js";

/** `state` is `memory` or a folder. */
export async function openStore(state: string, clock: Clock): Promise<Store> {
  if (state === "memory") return openMemoryStore(clock);
  try {
    const { openSqliteStore } = await import("./sqlite-store.js");
    return await openSqliteStore(state, clock);
  } catch (cause) {
    const mend = "Set `state` or CAPMESH_STATE to a folder that capmesh can use.";
    throw new ConfigError(`Cannot open the state in ${state}: ${messageOf(cause)}. ${mend}`, { cause });
  }
}
