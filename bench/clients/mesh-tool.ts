import { tools } from "capmesh/langgraph";
import { openMesh } from "./open-mesh.js";
import { offerToolLoad } from "./tool-load.js";

offerToolLoad(await tools(await openMesh()));
