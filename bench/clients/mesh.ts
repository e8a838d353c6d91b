import { createMesh } from "capmesh";
import { ECHO } from "../echo.js";
import { ownTarget, SERVER } from "../setup.js";
import { firstText, offerLoad } from "./load.js";

const mesh = await createMesh({ servers: { [SERVER]: ownTarget() } });
const name = `${SERVER}_${ECHO.name}`;

offerLoad({ call: (args) => mesh.call(name, args), textOf: firstText });
