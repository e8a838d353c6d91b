import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT, writeConfig } from "../../../test/support/files.js";
import { capabilitySchema } from "./capability-schema.js";
import { loadSettings } from "./load.js";
import { configJsonSchema, configSchema, ledgerSchema, listenSchema, serverSchema } from "./schema.js";

const accepts = new Ajv({ strict: false }).compile(configJsonSchema());
const manual = readFileSync(join(ROOT, "docs/config.md"), "utf8");

test("capmesh.schema.json is current; `npm run schema` writes it anew", async () => {
  await expect(`${JSON.stringify(configJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    join(ROOT, "capmesh.schema.json"),
  );
});

test("the schema and the reader accept the manual's examples and the bundled one", async () => {
  const examples = [...manual.matchAll(/```yaml\n(.*?)```/gs)].map(([, yaml]) => yaml);
  expect(examples).not.toEqual([]);
  for (const yaml of [...examples, readFileSync(join(ROOT, "examples/capmesh.yaml"), "utf8")]) {
    expect(accepts(parse(yaml)) || accepts.errors).toBe(true);
    expect((await loadSettings(writeConfig(yaml))).warnings).toEqual([]);
  }
});

test.each([
  { server: {} },
  { servers: { a: { comand: "x" } } },
  { servers: { a: { headers: 1 } } },
  { listen: { prot: 1 } },
])("the schema refuses %j", (config) => expect(accepts(config)).toBe(false));

test("the manual has every key", () => {
  const keys = [configSchema, serverSchema, capabilitySchema, listenSchema, ledgerSchema].flatMap(({ shape }) =>
    Object.keys(shape),
  );
  expect(keys.filter((key) => !new RegExp(`\`(\\w+\\.)?${key}[\`.]`).test(manual))).toEqual([]);
});
