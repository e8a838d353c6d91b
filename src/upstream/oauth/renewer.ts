import { sleep, within } from "../../core/clock.js";
import type { Fault } from "../../core/outcome.js";
import type { Runtime } from "../../core/runtime.js";
import { Leases } from "../../store/leases.js";
import { CLOSED } from "../faults.js";
import { type Grant, type Grants, type OAuthEndpoint, scopeUnion } from "./grants.js";
import { FLOW_LIMIT_MS, SignInError } from "./sign-in-error.js";

const LEASE_MS = FLOW_LIMIT_MS + 5000;
const POLL_MS = 50;
/** A refresh that is cut off may have used up the refresh token, so a close gives it this long to store the next. */
const CLOSE_WAIT_MS = 3000;
/** A wrong secret is not tried again sooner: authorization servers lock such clients out. */
const REFUSAL_MS = 30_000;

/** True if the store now holds another token, false if only a person can get one, else why the attempt failed. */
export type Renewal = boolean | Fault;

/** Gets new tokens with no person at hand: one request for all the calls and processes that need it. */
export class Renewer {
  readonly #endpoint: OAuthEndpoint;
  readonly #grants: Grants;
  readonly #runtime: Runtime;
  readonly #leases: Leases;
  readonly #running = new Map<string, Promise<Renewal>>();
  readonly #closing = new AbortController();
  #refusal: { readonly cause: Fault; readonly until: number } | undefined;

  constructor(endpoint: OAuthEndpoint, grants: Grants, runtime: Runtime) {
    this.#endpoint = endpoint;
    this.#grants = grants;
    this.#runtime = runtime;
    this.#leases = new Leases(runtime.store.table("oauth-leases"), runtime.clock, LEASE_MS);
  }

  /** `missingScope` says that the token is good, but for too little. */
  async replace(owner: string, stale: string | undefined, missingScope?: string): Promise<Renewal> {
    const task = JSON.stringify([owner, stale, missingScope]);
    let running = this.#running.get(task);
    if (!running) {
      // The lease keeps other processes out, but not this one's other tasks.
      const earlier = [...this.#running].filter(([other]) => JSON.parse(other)[0] === owner).map(([, each]) => each);
      running = Promise.allSettled(earlier)
        .then(() => this.#replace(owner, stale, missingScope))
        .finally(() => this.#running.delete(task));
      this.#running.set(task, running);
    }
    return running;
  }

  async close(): Promise<void> {
    const settled = () => Promise.allSettled(this.#running.values());
    if (this.#running.size > 0) await within(this.#runtime.clock, CLOSE_WAIT_MS, settled());
    this.#closing.abort();
    await settled();
  }

  async #replace(owner: string, stale: string | undefined, missingScope: string | undefined): Promise<Renewal> {
    const key = this.#grants.keyOf(owner);
    let isHeld = false;
    try {
      // The grant is read once more under the lease: its last holder may have just replaced the token.
      while (!this.#closing.signal.aborted) {
        const grant = await this.#grants.get(owner);
        if (grant?.tokens && grant.tokens.access !== stale) return true;
        const request = this.#requestFor(owner, grant, missingScope);
        if (typeof request !== "function") return request;
        if (isHeld) return await request();
        isHeld = await this.#leases.hold(key);
        if (!isHeld) await sleep(this.#runtime.clock, POLL_MS);
      }
      return CLOSED;
    } catch (error) {
      if (error instanceof SignInError) return error.fault;
      throw error;
    } finally {
      if (isHeld) await this.#leases.end(key);
    }
  }

  /** The request that could get a better token, or the outcome where there is none to make. */
  #requestFor(
    owner: string,
    grant: Grant | undefined,
    missingScope: string | undefined,
  ): (() => Promise<boolean>) | Renewal {
    if (!this.#grants.isMachine) {
      const token = missingScope === undefined ? grant?.tokens?.refresh : undefined;
      return grant && token ? () => this.#refresh(owner, grant, token) : false;
    }
    if (this.#refusal && this.#runtime.clock.elapsed() < this.#refusal.until) return this.#refusal.cause;
    const scope = scopeUnion(grant?.scope, missingScope);
    return missingScope !== undefined && scope === grant?.scope ? false : () => this.#signInAsMachine(owner, scope);
  }

  async #refresh(owner: string, grant: Grant, refreshToken: string): Promise<boolean> {
    const tokens = await (await this.#authorizer()).refresh(grant, refreshToken);
    // A login that has happened meanwhile stands.
    await this.#grants.amend(owner, (now) => (now.tokens?.access === grant.tokens?.access ? { tokens } : undefined));
    return (await this.#grants.get(owner))?.tokens !== undefined;
  }

  async #signInAsMachine(owner: string, scope: string | undefined): Promise<boolean> {
    try {
      await this.#grants.put(owner, await (await this.#authorizer()).signIn(await this.#grants.terms(), scope));
      return true;
    } catch (error) {
      if (error instanceof SignInError && error.refusal === "invalid_client")
        this.#refusal = { cause: error.fault, until: this.#runtime.clock.elapsed() + REFUSAL_MS };
      throw error;
    }
  }

  async #authorizer() {
    const { Authorizer } = await import("./authorizer.js");
    return new Authorizer(this.#endpoint, this.#runtime.clock, this.#closing.signal);
  }
}
