import { Cancellation } from "../core/cancellation.js";
import { LIST_NAMES, LISTS, type ListName, type Lists } from "../core/catalog.js";
import { type Clock, within } from "../core/clock.js";
import type { Connection } from "../core/connection.js";
import { asObject, asString, type JsonObject } from "../core/json.js";
import { type Fault, fault } from "../core/outcome.js";
import type { ServerSettings } from "../core/settings.js";
import { type Asker, fetchList } from "./fetch-list.js";
import type { Offered } from "./listing.js";

/** How long the tools wait for the other lists, so that a slow list of resources does not hold them back. */
const OTHER_LISTS_MS = 1000;

export interface OfferRequest {
  readonly connection: Connection;
  readonly server: ServerSettings;
  readonly asker: Asker;
  /** The server's answer to `server/discover`. */
  readonly greeting: Readonly<JsonObject>;
  /** Stands in for any list but the tools that cannot be fetched. */
  readonly previous: Lists;
  readonly clock: Clock;
  /** Takes what there is so far, if the tools are there and another list is slow. */
  early(offered: Offered): void;
}

export interface Offer {
  readonly kind: "offer";
  readonly offered: Offered;
  /** Infinite where the server names no positive one. */
  readonly ttlMs: number;
}

/** All of a server's lists, fetched side by side. Only a failure of the tools is a failure of the whole. */
export async function fetchOffer(request: OfferRequest): Promise<Offer | Fault> {
  const { connection, server, asker, greeting, clock } = request;
  const features = asObject(greeting.capabilities);
  const lists = { ...request.previous };
  let ttlMs = Number.POSITIVE_INFINITY;
  const offered = (): Offered => ({
    lists: { ...lists },
    instructions: asString(greeting.instructions),
    hasResources: Boolean(features.resources),
  });

  const cancellation = new Cancellation();
  const cancel = () => cancellation.cancel();
  const timer = clock.after(Math.max(server.timeoutMs, server.startTimeoutMs), cancel);
  asker.cancellation.on(cancel);
  const fetch = async (list: ListName): Promise<Fault | undefined> => {
    // Some servers have tools and forget to say so.
    const isOffered = list === "tools" || features[LISTS[list].feature];
    const fetched = isOffered ? await fetchList(connection.handle, list, { ...asker, cancellation }) : undefined;
    if (fetched?.kind === "fault") return fetched;
    lists[list] = fetched?.entries ?? [];
    ttlMs = Math.min(ttlMs, fetched?.ttlMs ?? ttlMs);
    return undefined;
  };

  const tools = fetch("tools");
  const others = Promise.all(LIST_NAMES.filter((list) => list !== "tools").map(fetch));
  const cause = await tools;
  if (!cause && !(await within(clock, OTHER_LISTS_MS, others))) {
    request.early(offered());
    await others;
  }
  timer.cancel();
  asker.cancellation.off(cancel);
  cancel();
  return cause ? listingFault(cause) : { kind: "offer", offered: offered(), ttlMs };
}

function listingFault(cause: Fault): Fault {
  if (cause.code === "cancelled")
    return fault("timeout", "The server did not list its tools in time.", { step: "contract" });
  return cause.delivery === "answered" ? { ...cause, step: cause.step ?? "contract" } : cause;
}
