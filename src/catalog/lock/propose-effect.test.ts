import { expect, test } from "vitest";
import { proposeEffect } from "./propose-effect.js";

test.each([
  ["read", "get_invoice", {}],
  ["read", "listOpenIssues", { properties: { market: {} } }],
  ["read", "API-retrieve-a-page", {}],
  ["write", "frobnicate", {}],
  ["write", "get_or_create_user", {}],
  ["write", "checkOut", {}],
  ["write", "change_status", {}],
  ["write", "retrieve_instance", { description: "Retrieves an instance and saves it to disk." }],
  ["write", "read_query", { properties: { sql: {} } }],
  ["write", "get_report", { properties: { outputPath: {} } }],
  ["write", "read_email", { properties: { markAsRead: {} } }],
  ["idempotent", "set_label", { annotations: { idempotentHint: true } }],
])("%s is proposed for %s", (effect, name, { description = "", properties, annotations }) => {
  const tool = { providers: [{ name }], description, inputSchema: { properties }, definition: { annotations } };
  expect(proposeEffect(tool)).toBe(effect);
});
