import { expect, test } from "vitest";
import { recordingLogger } from "../../test/support/mesh.js";
import { virtualClock } from "../../test/support/virtual-clock.js";
import { openStore } from "../store/open-store.js";
import { Auditor } from "./auditor.js";
import { queryAudit } from "./query.js";

test("strangers cannot fill the audit, and those passed over are counted", async () => {
  const clock = virtualClock();
  const store = await openStore("memory", clock);
  const auditor = new Auditor({ clock, store, logger: recordingLogger() }, { payloads: [], redact: [] });
  const knock = () => auditor.stranger({ address: "127.0.0.1", agent: "x".repeat(5000) }, "unknown key");
  for (let knocks = 0; knocks < 100; knocks++) knock();
  await clock.advance(1000);
  knock();
  await auditor.close();
  const records = await queryAudit(store.audit, {});
  expect(records.map(({ passed_over }) => passed_over)).toEqual([0, 0, 98]);
  expect(records[0].user_agent).toHaveLength(512);
});
