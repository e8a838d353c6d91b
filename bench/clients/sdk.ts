import { ECHO } from "../echo.js";
import { firstText, offerLoad } from "./load.js";
import { connectSdkClient } from "./sdk-connect.js";

const client = await connectSdkClient();

offerLoad({ call: (args) => client.callTool({ name: ECHO.name, arguments: args }), textOf: firstText });
