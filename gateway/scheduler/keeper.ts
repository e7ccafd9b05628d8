// Keeps the sessions on disk between runs. They only save time, so nothing here stops the service.
import { existsSync } from "node:fs";
import { readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { EngineClient } from "../../launcher/engine/client.ts";
import { messageOf } from "../../launcher/errors.ts";
import { makeFolder } from "../../launcher/files.ts";
import { log } from "../../launcher/output.ts";
import { PARTIAL, readSession, UnusableFile, writeSession } from "./session-file.ts";
import type { Session } from "./sessions.ts";
import type { Snapshot, Snapshots } from "./snapshots.ts";

const NAME = ".coli_session";
/** A program's next request comes sooner than this, and a person's later. */
const IDLE_MS = 1000;
/** No running server has left its unfinished file alone for so long. */
const ABANDONED_MS = 600_000;

export class Keeper {
  /** Slots whose files aren't ours to replace. */
  private readonly spared = new Set<number>();
  private timer: NodeJS.Timeout | undefined;
  /** Counts the times that work has come. */
  private interruptions = 0;
  private saving: Promise<void> = Promise.resolve();
  private failing = false;

  constructor(
    private readonly folder: string,
    private readonly sessions: readonly Session[],
    private readonly snapshots: Snapshots,
  ) {}

  /** Into a new engine, ahead of any job. */
  async load(engine: EngineClient): Promise<void> {
    await this.sweep().catch(() => {}); // a save says what is wrong with the folder
    for (const session of this.sessions) {
      const path = this.pathOf(session);
      if (!existsSync(path) || this.spared.has(session.slot)) continue;
      try {
        await this.restore(engine, session);
      } catch (error) {
        const spares = error instanceof UnusableFile ? !error.isReplaceable : "syscall" in Object(error);
        if (spares) this.spared.add(session.slot);
        const fate = spares ? "It is left alone, and that session is not saved" : "The next save replaces it";
        log(`Ignoring ${path}: ${messageOf(error).replace(/\.$/, "")}. ${fate}.`);
      }
    }
  }

  saveSoon(engine: EngineClient): void {
    this.interrupt();
    this.timer = setTimeout(() => this.saveAll(engine, false), IDLE_MS).unref();
  }

  /** A save gives way to a job, and starts over when the engine is next idle. */
  interrupt(): void {
    clearTimeout(this.timer);
    this.interruptions++;
  }

  saveAtClose(engine: EngineClient): Promise<void> {
    clearTimeout(this.timer);
    return this.saveAll(engine, true);
  }

  private saveAll(engine: EngineClient, closing: boolean): Promise<void> {
    const { interruptions, sessions, snapshots } = this;
    const goesOn = (): boolean => interruptions === this.interruptions;
    this.saving = this.saving.then(async () => {
      for (const session of sessions) {
        if (!goesOn() || !session.unsaved || this.spared.has(session.slot)) continue;
        const { length } = session.tokens;
        const forks = (closing ? [session] : sessions).flatMap((each) => this.forkOf(each) ?? []);
        const keepsForks = snapshots.canMoveBeside(length, forks);
        // The next turn's snapshot is worth more than an early save.
        if (!keepsForks && !closing && forks.length > 0) continue;
        await snapshots
          .moving(length, () => this.save(engine, session, goesOn), keepsForks ? forks : [])
          .catch((error) => goesOn() && this.report(session, error));
      }
    });
    return this.saving;
  }

  private forkOf({ tokens, stem }: Session): Snapshot | undefined {
    return this.snapshots.find(tokens, stem);
  }

  private pathOf({ slot }: Session): string {
    return join(this.folder, `${NAME}.${slot}`);
  }

  private async sweep(): Promise<void> {
    for (const name of await readdir(this.folder)) {
      if (!name.startsWith(`${NAME}.`) || !name.endsWith(PARTIAL)) continue;
      const path = join(this.folder, name);
      if (Date.now() - (await stat(path)).mtimeMs > ABANDONED_MS) await rm(path);
    }
  }

  private async restore(engine: EngineClient, session: Session): Promise<void> {
    const { snapshots } = this;
    const path = this.pathOf(session);
    // The engine holds a copy of the state while it restores it.
    const needed = 2 * (await stat(path)).size;
    const checkRoom = (): void => {
      if (needed > snapshots.budget)
        throw new UnusableFile(`reading it takes --snapshot-gb ${Math.ceil(needed / 1e7) / 100}`);
    };
    await snapshots.withRoom(needed > snapshots.budget ? 0 : needed, async () => {
      const { stem, state, fork } = await readSession(path, engine.fingerprint, checkRoom);
      session.tokens = [...state.tokens.subarray(0, await engine.restore(session.slot, state.bytes))];
      session.stem = stem;
      if (fork && snapshots.find(fork.tokens, fork.tokens.length)?.tokens.length !== fork.tokens.length)
        snapshots.hold(fork);
    });
  }

  private async save(engine: EngineClient, session: Session, goesOn: () => boolean): Promise<void> {
    if (!goesOn()) return;
    makeFolder(this.folder);
    const { stem } = session;
    const tokens = Int32Array.from(session.tokens);
    const fork = this.forkOf(session);
    const state = { tokens, bytes: await engine.save(session.slot) };
    const saved = await writeSession(this.pathOf(session), engine.fingerprint, { stem, state, fork }, goesOn);
    if (saved && goesOn()) session.unsaved = false;
    if (saved) this.failing = false;
  }

  /** Once, until a save has worked again. The session's next turn brings the next try. */
  private report(session: Session, error: unknown): void {
    session.unsaved = false;
    if (this.failing) return;
    this.failing = true;
    log(
      `Cannot save conversations in ${this.folder} (${messageOf(error)}), so a restart reads them again. ` +
        "Pass --kv-dir with a folder that can be written, or --kv-save off.",
    );
  }
}
