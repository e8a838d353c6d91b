import type { Fault } from "../core/outcome.js";

export interface ToolErrorOptions extends ErrorOptions {
  /** A number by which programs can tell this error from others. */
  readonly code?: number;
  /** Promises that the call had no effect. Its key is then free again, and a mesh tries again or elsewhere. */
  readonly nothingHappened?: boolean;
}

/** An error that the caller is shown as it is written. Of any other exception the caller learns nothing. */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly code: number | undefined;
  readonly nothingHappened: boolean;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.code = options.code;
    this.nothingHappened = options.nothingHappened ?? false;
  }
}

/** Ends a user's function from inside the kit, with this fault as the call's outcome. */
export class Interruption extends Error {
  readonly fault: Fault;

  constructor(fault: Fault) {
    super(fault.message);
    this.fault = fault;
  }
}
