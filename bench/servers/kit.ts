import { defineTool, serve } from "capmesh/server";
import { ECHO, echo } from "../echo.js";
import { callersOf, IDENTITY, ownSetup } from "../setup.js";
import { echoInput } from "./echo-input.js";

const { name, description } = ECHO;
const tool = defineTool({ name, description, input: echoInput, effect: "read", run: echo });
const server = await serve({ ...IDENTITY, tools: [tool], port: 0, callers: callersOf(ownSetup()) });

console.log(server.url);
