/** Who is calling. The entry point sets it from credentials, never from the request's body. */
export interface Caller {
  /** Sessions, tokens and keys belong to this identity. */
  readonly id: string;
  /** The entry under `callers` whose rules it holds. Two identities with one role are still two callers. */
  readonly role?: string;
}

/** The only caller where none is configured. Servers are discovered under this identity. */
export const LOCAL: Caller = { id: "local" };
