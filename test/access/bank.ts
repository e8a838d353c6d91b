// What the tests of access stand in front of.
import { ToolError } from "../../src/server/index.js";

const FORM = { message: "Who?", requestedSchema: { type: "object", properties: { name: { type: "string" } } } };

/** A kit server's offers. `ran` gets the name and the arguments of each call that reaches a tool. */
export function bank(ran = []) {
  const tool = (name, fields) => ({
    name,
    effect: "read",
    run: (args) => `${name} #${ran.push({ name, ...args })}`,
    ...fields,
  });
  const closed = () => {
    throw new ToolError("The desk is closed.");
  };
  return {
    tools: [
      tool("account.balance"),
      tool("account.close", { effect: "write", tags: ["dangerous"] }),
      tool("report", { tags: ["reporting"] }),
      tool("pay", { effect: "write" }),
      tool("quote"),
      tool("file.read", { requires: "filesystem:read:{path}" }),
      ...["desk.close", "desk.pay", "desk.read"].map((name) => tool(name, { effect: "write", run: closed })),
      tool("export", { effect: "write", task: true }),
      tool("sign", {
        effect: "write",
        run: async (_args, { elicit }) => `signed by ${(await elicit(FORM, "who")).content.name}`,
      }),
    ],
    prompts: [{ name: "greeting", get: () => "Hello" }],
    resources: [
      { name: "open", uri: "file:///srv/reports/a.txt", read: () => "open" },
      { name: "secret", uri: "file:///srv/secret.txt", read: () => "secret" },
      { name: "any", uri: "file:///{+path}", read: ({ path }) => path },
    ],
  };
}

export const bearer = (secret) => ({ authorization: `Bearer ${secret}` });

export const faultOf = (result) => result?._meta?.["capmesh/fault"];
