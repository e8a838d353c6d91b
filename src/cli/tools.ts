import { infoOf } from "../mesh/mesh.js";
import { type CommonOptions, callerOf, settingsFrom, withEngine } from "./open.js";
import { complain, print, printJson, table } from "./output.js";

export async function run(options: CommonOptions, query: string[]): Promise<number> {
  const words = query.join(" ").toLowerCase().split(/\s+/);
  return withEngine(await settingsFrom(options), async (engine) => {
    const found = (await engine.catalog(callerOf(options, engine))).capabilities.filter(
      ({ name, description, tags }) => {
        const text = [name, description, ...tags].join(" ").toLowerCase();
        return words.every((word) => text.includes(word));
      },
    );
    if (options.json) printJson(found.map(infoOf));
    else if (found.length === 0)
      complain(query.length > 0 ? "No tool has all those words." : "No server offers a tool.");
    else
      print(
        table(found.map(({ name, effect, description }) => [name, effect, description.trim().split("\n", 1)[0] ?? ""])),
      );
    return 0;
  });
}
