/** Who is calling. The entry point sets it from credentials, never from the request's body. */
export interface Caller {
  /** Sessions, tokens and keys belong to this identity. */
  readonly id: string;
}

/** The only caller where none is configured. Servers are discovered under this identity. */
export const LOCAL: Caller = { id: "local" };
