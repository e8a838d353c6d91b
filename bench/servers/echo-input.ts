import * as z from "zod";

/** The tool's input, as the kit and the SDK both recommend to write it. */
export const echoInput = z.object({ id: z.int(), text: z.string() });
