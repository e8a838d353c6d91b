import type { AuditStore } from "../../core/audit-store.js";

/** With no disk, the newest records are all that can be kept. */
const KEPT_CHARACTERS = 8 * 2 ** 20;

export function memoryAudit(): AuditStore {
  let older: string[] = [];
  let newer: string[] = [];
  let size = 0;
  const all = () => [...older, ...newer].map((batch) => batch.trimEnd().split("\n"));
  return {
    sinkFor: () => ({
      isOrphaned: () => false,
      append(lines) {
        if (size > KEPT_CHARACTERS / 2) [older, newer, size] = [newer, [], 0];
        newer.push(lines);
        size += lines.length;
      },
      sync: async () => {},
      close: async () => {},
    }),
    async *lines() {
      yield* all();
    },
    async *search() {
      yield* all().reverse();
    },
    expired: async () => undefined,
    usage: () => ({ bytes: [...older, ...newer].reduce((sum, lines) => sum + lines.length, 0) }),
  };
}
