import { MCPAdapter } from "@langchain/mcp-adapters";
import { ownSetup, ownTarget, SERVER } from "../setup.js";
import { offerToolLoad } from "./tool-load.js";

const adapter = new MCPAdapter({ servers: { [SERVER]: { ...ownTarget(), mode: ownSetup().era } } });

offerToolLoad(await adapter.listTools());
