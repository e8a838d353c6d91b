import type { Client, ClientSetup } from "./clients.js";
import type { Stage } from "./stage.js";

export interface Contender {
  readonly name: string;
  readonly hasGateway: boolean;
  open(setup: ClientSetup): Promise<Client>;
}

export interface Finding {
  readonly text: string;
  readonly isGoalMet: boolean;
}

/** One row of the table. */
export interface Case {
  readonly title: string;
  readonly goal: string;
  run(stage: Stage, contender: Contender): Promise<Finding>;
}

/** A client that is closed with the stage. */
export async function connect(stage: Stage, { open }: Pick<Contender, "open">, setup: Omit<ClientSetup, "folder">) {
  const client = await open({ ...setup, folder: stage.folder });
  stage.closeLater(client);
  return client;
}
