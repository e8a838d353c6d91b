import { spawn } from "node:child_process";
import { LOCAL } from "../core/caller.js";
import { ConfigError } from "../core/errors.js";
import { login } from "../mesh/login.js";
import { type CommonOptions, settingsFrom, withEngine } from "./open.js";
import { print } from "./output.js";

/** Programs that take a URL as an argument, with no shell to read it. */
const OPENERS: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ["open"],
  win32: ["rundll32", "url.dll,FileProtocolHandler"],
};

export async function run(options: CommonOptions, name: string): Promise<number> {
  const settings = await settingsFrom(options);
  const server = settings.servers.find((each) => each.name === name);
  if (!server) {
    const names = settings.servers.map((each) => each.name).join(", ");
    throw new ConfigError(`There is no server \`${name}\`. The config has: ${names}.`);
  }
  if (options.as === "") throw new ConfigError("--as needs a caller's name.");
  const caller = options.as === undefined ? LOCAL : { id: options.as };
  // Only this server is started. Its refusal says how to sign in, and is no failure.
  const alone = { ...settings, servers: [{ ...server, required: false }] };
  await withEngine(alone, (engine) => login(engine, name, caller, { open }), "error");
  print(`Signed in to \`${name}\`${caller === LOCAL ? "" : ` as ${caller.id}`}.`);
  return 0;
}

function open(url: string): void {
  print(`To sign in, open this in a browser on this machine:\n\n${url}\n`);
  if (!process.stdout.isTTY) return;
  const [command = "xdg-open", ...args] = OPENERS[process.platform] ?? [];
  // Where there is no browser to start, the printed URL serves.
  spawn(command, [...args, url], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
