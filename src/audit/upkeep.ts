import { appendFile } from "node:fs/promises";
import bytes from "bytes";
import type { Timer } from "../core/clock.js";
import { messageOf } from "../core/outcome.js";
import type { Runtime } from "../core/runtime.js";
import type { AuditSettings } from "../core/settings.js";
import { checkpointOf, signingKey, storedCheckpoints } from "./checkpoints.js";
import { type Head, linkOf } from "./line.js";
import type { AuditTrail } from "./trail.js";

const TICK_MS = 1000;
const CHECKPOINT_MS = 10_000;
const INSPECT_MS = 60_000;
/** The share of the disk or of `maxSize` that is left when the warnings begin. On a large disk, a fixed amount. */
const LOW_SHARE = 0.2;
const LOW_DISK_BYTES = 5 * 2 ** 30;
const WARN_AGAIN_MS = 60 * 60_000;

/** All that the audit needs beside the call path: syncs, checkpoints, retention, and a watch on the room that is left. */
export class AuditUpkeep {
  readonly #trail: AuditTrail;
  readonly #runtime: Runtime;
  readonly #settings: AuditSettings;
  #timer: Timer | undefined;
  #ticking: Promise<void> | undefined;
  #synced: Head;
  #signed: Head;
  #signedAt: number;
  #inspectedAt = Number.NEGATIVE_INFINITY;
  #warnedAt = Number.NEGATIVE_INFINITY;

  constructor(trail: AuditTrail, runtime: Runtime, settings: AuditSettings) {
    this.#trail = trail;
    this.#runtime = runtime;
    this.#settings = settings;
    this.#synced = this.#signed = trail.head;
    this.#signedAt = runtime.clock.elapsed();
    this.#timer = runtime.clock.later(TICK_MS, this.#tick);
  }

  async close(): Promise<void> {
    this.#timer?.cancel();
    this.#timer = undefined;
    await this.#ticking;
    this.#trail.flushBacklog();
    await this.#checkpoint().catch(this.#logFailure);
    await this.#trail.close().catch(this.#logFailure);
  }

  readonly #tick = (): void => {
    this.#ticking = this.#work()
      .catch(this.#logFailure)
      .then(() => {
        this.#timer &&= this.#runtime.clock.later(TICK_MS, this.#tick);
      });
  };

  async #work(): Promise<void> {
    const now = this.#runtime.clock.elapsed();
    const { retainMs = Number.POSITIVE_INFINITY, maxBytes = Number.POSITIVE_INFINITY } = this.#settings;
    this.#trail.flush();
    const isFilling = this.#trail.bytes > maxBytes * (1 - LOW_SHARE) && now - this.#warnedAt >= WARN_AGAIN_MS;
    if (isFilling || now - this.#inspectedAt >= Math.min(INSPECT_MS, retainMs)) {
      this.#inspectedAt = now;
      if (Number.isFinite(retainMs)) await this.#prune(retainMs).catch(this.#logFailure);
      this.#watchRoom(now);
    }
    await (now - this.#signedAt >= CHECKPOINT_MS ? this.#checkpoint() : this.#sync());
  }

  async #sync(): Promise<Head> {
    const { head } = this.#trail;
    if (head !== this.#synced) await this.#trail.sync();
    this.#synced = head;
    return head;
  }

  /** After the sync, or a power cut could leave a checkpoint of records that never reached the disk. */
  async #checkpoint(): Promise<void> {
    const { store, clock } = this.#runtime;
    const dated = this.#trail.datedHead();
    const head = await this.#sync();
    if (head === this.#signed || head.seq === 0) return;
    this.#signedAt = clock.elapsed();
    const checkpoint = checkpointOf(dated, clock.now(), await signingKey(store, this.#settings.key));
    await storedCheckpoints(store).update(head.writer, () => ({ value: checkpoint }));
    if (this.#settings.checkpoints) await appendFile(this.#settings.checkpoints, `${JSON.stringify(checkpoint)}\n`);
    this.#signed = head;
  }

  /** The record comes first, and names every chain's present start, since an older such record may be among what goes. */
  async #prune(retainMs: number): Promise<void> {
    const { store, clock } = this.#runtime;
    const before = clock.now() - retainMs;
    const expired = await store.audit.expired(before);
    if (!expired) return;
    const newCuts = expired.lastLines
      .flatMap((line) => linkOf(line) ?? [])
      .map(({ writer, seq, hash }) => ({ writer, seq, hash }));
    const cuts = await store.table<Head[]>("audit").update("cuts", (known = []) => {
      // A writer that keeps nothing may be running, as this one is, and go on with its chain. So its cut stays for now.
      const needed = known.filter(({ writer }) => expired.kept.includes(writer));
      const byWriter = new Map([...needed, ...newCuts].sort((a, b) => a.seq - b.seq).map((cut) => [cut.writer, cut]));
      return { value: [...byWriter.values()] };
    });
    const { head } = this.#trail;
    await this.#trail.event("retention", { before: new Date(before).toISOString(), cuts });
    if (this.#trail.head === head) return;
    await this.#sync();
    await expired.remove();
    const forget = ({ writer, seq }: Head) =>
      storedCheckpoints(store).update(writer, (checkpoint) => (checkpoint && checkpoint.seq <= seq ? null : undefined));
    await Promise.all(newCuts.map(forget));
  }

  #watchRoom(now: number): void {
    const { bytes: used, disk, roomBytes = 0 } = this.#trail.measure();
    const { maxBytes = Number.POSITIVE_INFINITY } = this.#settings;
    const isDiskLow = disk !== undefined && disk.freeBytes < Math.min(LOW_DISK_BYTES, disk.totalBytes * LOW_SHARE);
    if ((!isDiskLow && used <= maxBytes * (1 - LOW_SHARE)) || now - this.#warnedAt < WARN_AGAIN_MS) return;
    this.#warnedAt = now;
    this.#runtime.logger.warn(
      {},
      `The audit has ${bytes(roomBytes)} of room left, and then calls are refused. Make room, or set \`audit.retain\`.`,
    );
  }

  readonly #logFailure = (err: unknown): void => {
    this.#runtime.logger.error({}, `The audit's upkeep failed: ${messageOf(err)}`);
  };
}
