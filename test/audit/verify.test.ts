import { generateKeyPairSync } from "node:crypto";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { checkpointOf } from "../../src/audit/checkpoints.js";
import { capmesh } from "../support/processes.js";
import { linesIn, openBank, rehashed, textOfLines } from "./stage.js";

/** An audit of six calls by a mesh that has closed, and the checkpoint that it left elsewhere. */
async function auditedBank(audit = {}) {
  const bank = await openBank();
  const checkpoints = join(bank.folder, "checkpoints.jsonl");
  const mesh = await bank.mesh({ audit: { checkpoints, ...audit } });
  for (let id = 0; id < 6; id++) await mesh.call("echo", { id }, { session: "naïve 会话 \u2028" });
  await mesh.close();
  const [segment] = bank.segments();
  const lines = linesIn(readFileSync(segment, "utf8"));
  const { writer } = JSON.parse(lines[0]);
  const exported = (changed) => bank.save("export.jsonl", textOfLines(changed));
  return { ...bank, checkpoints, segment, lines, writer, exported };
}

const edited = (line) => line.replace('"caller":"local"', '"caller":"other"');

test.each([
  ["an edited record", (lines) => lines.with(2, edited(lines[2])), 3, 3, /edited/],
  ["two edited records", (lines) => lines.with(4, edited(lines[4])).with(1, edited(lines[1])), 2, 2, /edited/],
  ["an edited record with a new hash", (lines) => lines.with(2, rehashed([edited(lines[2])])[0]), 4, 4, /replaced/],
  [
    "a repeated key",
    (lines) => lines.with(2, lines[2].replace('"caller"', '"caller":"x","caller"')),
    3,
    3,
    /rewritten/,
  ],
  ["a removed record", (lines) => lines.toSpliced(2, 1), 3, 4, /follows record 2/],
  ["a removed first record", (lines) => lines.slice(1), 1, 2, /not by retention/],
  ["reordered records", (lines) => lines.toSpliced(2, 2, lines[3], lines[2]), 3, 4, /reordered/],
  ["a repeated record", (lines) => lines.toSpliced(2, 0, lines[1]), 3, 2, /repeated/],
])("%s fails in the store and in an export, and is named", async (_, change, line, seq, message) => {
  const { lines, segment, writer, verify, exported } = await auditedBank();
  writeFileSync(segment, textOfLines(change(lines)));
  const problem = { line, audit_id: `${writer}-${seq}`, message: expect.stringMatching(message) };
  for (const verdict of await Promise.all([verify(), verify(exported(change(lines)))])) {
    expect(verdict).toMatchObject({ code: 1, ok: false, problem });
  }
});

test("a cut tail is found with a checkpoint, and verify says when it had none", async () => {
  const { audit, lines, segment, writer, exported, save } = await auditedBank();
  const checkpoint = save("signed.jsonl", (await audit("checkpoint")).stdout);
  const whole = await audit("verify", "--checkpoint", checkpoint);
  expect(whole).toMatchObject({ code: 0, stdout: expect.stringContaining("Every record is covered") });

  const file = exported(lines.slice(0, 4));
  writeFileSync(segment, textOfLines(lines.slice(0, 4)));
  const [blind, ofExport, ofStore, signing] = await Promise.all([
    audit("verify", file),
    audit("verify", file, "--checkpoint", checkpoint),
    audit("verify"),
    audit("checkpoint"),
  ]);
  expect(blind).toMatchObject({ code: 0, stdout: expect.stringMatching(/no checkpoint.*cut tail would not be seen/) });
  const cut = expect.stringContaining(`at record ${writer}-5. The tail was cut`);
  expect(ofExport).toMatchObject({ code: 1, stdout: cut });
  expect(ofStore).toMatchObject({ code: 1, stdout: cut });
  expect(signing).toMatchObject({ code: 1, stdout: "", stderr: cut });
});

test("a chain that was written anew passes alone, and fails against a checkpoint", async () => {
  const { privateKey, publicKey } = generateKeyPairSync("ed25519");
  const bank = await auditedBank({ key: privateKey.export({ type: "pkcs8", format: "pem" }) });
  const { lines, checkpoints, verify, exported, save } = bank;
  expect(rehashed(lines)).toEqual(lines);
  const forgery = rehashed(lines.with(2, edited(lines[2])));
  const file = exported(forgery);
  const head = JSON.parse(forgery[5]);
  const genuine = readFileSync(checkpoints, "utf8");
  const resigned = `${JSON.stringify(checkpointOf(head, Date.now(), generateKeyPairSync("ed25519").privateKey))}\n`;
  const key = `--public-key=${publicKey.export({ format: "jwk" }).x}`;
  const patched = textOfLines([JSON.stringify({ ...JSON.parse(linesIn(genuine).at(-1)), hash: head.hash })]);
  const [alone, sound, ...failures] = await Promise.all([
    verify(file),
    verify("--checkpoint", checkpoints, key),
    verify(file, "--checkpoint", checkpoints),
    verify(file, "--checkpoint", save("both", genuine + resigned)),
    verify(file, "--checkpoint", save("resigned", resigned), key),
    verify(file, "--checkpoint", save("patched", patched)),
  ]);
  expect(alone).toMatchObject({ code: 0, unsigned: 6 });
  expect(sound).toMatchObject({ code: 0, unsigned: 0 });
  expect(failures.map(({ code, problem }) => `${code} ${problem.message}`)).toEqual(
    [/^1 .*anew/, /^1 .*anew/, /^1 .*another key/, /^1 .*edited/].map((text) => expect.stringMatching(text)),
  );
});

test("a made-up retention record does not hide the removal of recent records", async () => {
  const { lines, writer, checkpoints, verify, exported } = await auditedBank();
  const cuts = [{ writer, seq: 6, hash: JSON.parse(lines[5]).hash }];
  const record = { v: 1, writer: "x", seq: 1, kind: "retention", before: "2001-01-01T00:00:00.000Z", cuts };
  const file = exported(rehashed([JSON.stringify({ ...record, prev_hash: "0".repeat(64) })]));
  expect(await verify(file, "--checkpoint", checkpoints)).toMatchObject({ code: 1, removedBefore: record.before });
});

test("only checkpoints from elsewhere count as cover, and they show a removed file", async () => {
  const bank = await auditedBank();
  const mesh = await bank.mesh();
  await mesh.call("echo");
  await mesh.close();
  expect(await bank.verify("--checkpoint", bank.checkpoints)).toMatchObject({ code: 0, records: 7, unsigned: 1 });
  rmSync(bank.segment);
  const file = bank.save("rest.jsonl", (await bank.audit("export")).stdout);
  expect((await bank.verify(file, "--checkpoint", bank.checkpoints)).problem.audit_id).toBe(`${bank.writer}-1`);
});

test("an export verifies however it was saved, or the cause is named", async () => {
  const { audit, lines, checkpoints, verify, save } = await auditedBank();
  const { stdout: text } = await audit("export");
  expect(text).toBe(textOfLines(lines));
  const windows = (content) => `\ufeff${content.replaceAll("\n", "\r\n")}`;
  const checkpoint = save("windows", windows(readFileSync(checkpoints, "utf8")));
  const saved = [
    [windows(text), /^6$/],
    [text.trimEnd(), /^6$/],
    [text.slice(0, -100), /cut off. The last good record is \w+-5/],
    [Buffer.from(windows(text), "utf16le"), /UTF-16/],
    [gzipSync(text), /compressed/],
    [text.replaceAll('","', '", "'), /rewritten/],
    [JSON.stringify(lines.map((line) => JSON.parse(line))), /not JSON Lines/],
  ];
  const verdicts = await Promise.all(
    saved.map(([each], at) => verify(save(`${at}`, each), "--checkpoint", checkpoint)),
  );
  expect(verdicts.map(({ problem, records }) => problem?.message ?? `${records}`)).toEqual(
    saved.map(([, expected]) => expect.stringMatching(expected)),
  );
  expect((await capmesh(["audit", "verify", "-"], { input: text })).stdout).toContain("verifies: 6 records");
});

test("a newer format is refused in the store, an export and a checkpoint", async () => {
  const { audit, lines, segment, checkpoints, exported, save } = await auditedBank();
  const newer = (text) => text.replaceAll('{"v":1,', '{"v":2,"new":true,');
  const checkpoint = save("newer", newer(readFileSync(checkpoints, "utf8")));
  writeFileSync(segment, newer(textOfLines(lines)));
  const commands = [["list"], ["export"], ["checkpoint"], ["verify"], ["verify", exported(lines.map(newer))]];
  commands.push(["verify", save("sound", textOfLines(lines)), "--checkpoint", checkpoint]);
  for (const result of await Promise.all(commands.map((args) => audit(...args)))) {
    expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringMatching(/format 2.*upgrade capmesh/) });
  }
});

test("a wrong folder or file does not pass for an empty audit", async () => {
  const { folder } = await openBank();
  const wrong = [["--state", folder], ["--state", join(folder, "none")], [join(folder, "none")], [folder]];
  for (const result of await Promise.all(wrong.map((args) => capmesh(["audit", "verify", ...args])))) {
    expect(result).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(folder) });
  }
});
