// The tool that every contender serves or calls.

export type EchoArguments = { readonly id: number; readonly text: string };

export const ECHO = {
  name: "echo",
  description: "Return the text behind its number",
  inputSchema: {
    type: "object",
    properties: { id: { type: "integer" }, text: { type: "string" } },
    required: ["id", "text"],
  },
  annotations: { readOnlyHint: true },
};

export function echo({ id, text }: EchoArguments): string {
  return `${id}:${text}`;
}

export function echoResult(args: EchoArguments) {
  return { content: [{ type: "text" as const, text: echo(args) }] };
}
