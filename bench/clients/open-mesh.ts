import { createMesh, type Mesh } from "capmesh";
import { CALLER, callersOf, ownSetup, ownTarget, SERVER } from "../setup.js";

export async function openMesh(): Promise<Mesh> {
  const callers = callersOf(ownSetup());
  const mesh = await createMesh({ servers: { [SERVER]: ownTarget() }, callers });
  return callers ? mesh.as({ id: CALLER, role: CALLER }) : mesh;
}
