import { ECHO } from "../echo.js";
import { SERVER } from "../setup.js";
import { firstText, offerLoad } from "./load.js";
import { openMesh } from "./open-mesh.js";

const mesh = await openMesh();
const name = `${SERVER}_${ECHO.name}`;

offerLoad({ call: (args) => mesh.call(name, args), textOf: firstText });
