import type { Fault } from "../core/outcome.js";

export interface ToolErrorOptions extends ErrorOptions {
  /** A number by which programs can tell this error from others. */
  readonly code?: number;
}

/** An error that the caller is shown as it is written. Of any other exception the caller learns nothing. */
export class ToolError extends Error {
  override readonly name = "ToolError";
  readonly code: number | undefined;

  constructor(message: string, options: ToolErrorOptions = {}) {
    super(message, options);
    this.code = options.code;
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
