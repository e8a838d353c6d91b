import { type FileHandle, open } from "node:fs/promises";
import Sqlite from "better-sqlite3";
import { backoffMs, type Clock, sleep } from "../core/clock.js";
import { InFlight } from "../core/in-flight.js";
import type { Transact } from "./table.js";

/** How long a commit waits for another process to let go of the write lock. */
const LOCK_WAIT_MS = 10_000;

interface Job {
  readonly work: () => unknown;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * A SQLite file that several processes share, used without stalling the event loop. Work that arrives together is
 * committed together, and both the wait for the lock and the sync to disk happen off the loop.
 */
export class Database {
  readonly sqlite: Sqlite.Database;
  readonly #clock: Clock;
  readonly #commits = new InFlight();
  readonly #commit: Sqlite.Transaction<(jobs: readonly Job[]) => unknown[]>;
  #countChanges!: Sqlite.Statement<[], number>;
  #queue: Job[] = [];
  #log: FileHandle | undefined;

  private constructor(path: string, clock: Clock) {
    this.sqlite = new Sqlite(path, { timeout: 0 });
    this.#clock = clock;
    this.#commit = this.sqlite.transaction((jobs) => jobs.map(run));
  }

  /** `migrations[n]` takes the format from version n to n + 1. */
  static async open(path: string, migrations: readonly string[], clock: Clock): Promise<Database> {
    const database = new Database(path, clock);
    try {
      await database.#whenUnlocked(() => database.#migrate(migrations));
      database.#log = await open(`${path}-wal`, "r+");
      return database;
    } catch (error) {
      database.sqlite.close();
      throw error;
    }
  }

  readonly transact: Transact = <Result>(work: () => Result) =>
    new Promise<Result>((resolve, reject) => {
      this.#queue.push({ work, resolve: resolve as Job["resolve"], reject });
      if (this.#commits.count > 0) return;
      this.#commits.begin();
      setImmediate(() => this.#commitAll());
    });

  async close(): Promise<void> {
    await this.#commits.drained();
    await this.#log?.close();
    this.sqlite.close();
  }

  #migrate(migrations: readonly string[]): void {
    const { sqlite } = this;
    sqlite.pragma("journal_mode = WAL");
    // FULL would sync the log at each commit, on this thread. #commitAll does the same sync on another.
    sqlite.pragma("synchronous = NORMAL");
    // Even preparing a statement reads the file, and so can meet another process's lock.
    this.#countChanges = sqlite.prepare<[], number>("SELECT total_changes()").pluck();
    const version = () => sqlite.pragma("user_version", { simple: true }) as number;
    if (version() === migrations.length) return;
    const upgrade = sqlite.transaction(() => {
      if (version() > migrations.length) {
        throw new Error(
          `it has format ${version()}, and this release reads up to ${migrations.length}: upgrade capmesh`,
        );
      }
      for (const migration of migrations.slice(version())) sqlite.exec(migration);
      sqlite.pragma(`user_version = ${migrations.length}`);
    });
    upgrade.immediate();
  }

  async #commitAll(): Promise<void> {
    while (this.#queue.length > 0) {
      const jobs = this.#queue;
      this.#queue = [];
      try {
        const changesBefore = this.#countChanges.get();
        const results = await this.#whenUnlocked(() => this.#commit.immediate(jobs));
        if (this.#countChanges.get() !== changesBefore) await this.#log?.datasync();
        for (const [index, job] of jobs.entries()) job.resolve(results[index]);
      } catch (error) {
        for (const job of jobs) job.reject(error);
      }
    }
    this.#commits.end();
  }

  async #whenUnlocked<Result>(work: () => Result): Promise<Result> {
    const giveUpAt = this.#clock.elapsed() + LOCK_WAIT_MS;
    for (let tries = 1; ; tries++) {
      try {
        return work();
      } catch (error) {
        const isLocked = error instanceof Sqlite.SqliteError && error.code.startsWith("SQLITE_BUSY");
        if (!isLocked || this.#clock.elapsed() > giveUpAt) throw error;
      }
      await sleep(this.#clock, backoffMs(this.#clock, tries, 1, 50));
    }
  }
}

function run(job: Job): unknown {
  try {
    return job.work();
  } catch (error) {
    // SQLite's own errors may have ended the transaction. Any other is this job's alone.
    if (error instanceof Sqlite.SqliteError) throw error;
    return job.reject(error);
  }
}
