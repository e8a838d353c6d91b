import { createRequire } from "node:module";

const { name, version }: { name: string; version: string } = createRequire(import.meta.url)("../../package.json");

/** How capmesh introduces itself to servers and clients. */
export const IDENTITY = { name, version };
