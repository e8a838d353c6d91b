import { createMesh } from "capmesh";
import { tools } from "capmesh/langgraph";
import { ownTarget, SERVER } from "../setup.js";
import { offerToolLoad } from "./tool-load.js";

offerToolLoad(await tools(await createMesh({ servers: { [SERVER]: ownTarget() } })));
