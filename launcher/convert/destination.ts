// The folder that a conversion fills. Its files grow in a subfolder, on the same disk, and move up when all are whole.
import {
  createReadStream,
  existsSync,
  readdirSync,
  realpathSync,
  rmdirSync,
  rmSync,
  statSync,
  truncateSync,
} from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { messageOf, Refusal } from "../errors.ts";
import { makeFolder, rename } from "../files.ts";
import { requireFreeDisk } from "../new-folder.ts";
import { difference, type Job, type Journal, readJournal } from "./journal.ts";

export interface OutputFile {
  readonly name: string;
  readonly bytes: number;
}

const UNFINISHED = "unfinished-conversion";
const JOURNAL = ".journal.json";
/** Systems put these in a folder that its user would call empty. */
const LITTER = ["lost+found", ".DS_Store"];

function nearestExisting(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));
}

/** By the files' identity, which no link, second mount or letter case hides. */
function isWithin(path: string, folder: string): boolean {
  if (!existsSync(folder)) return false;
  const outer = statSync(folder, { bigint: true });
  const outerPath = realpathSync.native(folder);
  for (let at = realpathSync.native(nearestExisting(path)); ; at = dirname(at)) {
    const { dev, ino } = statSync(at, { bigint: true });
    if (at === outerPath || (ino !== 0n && ino === outer.ino && dev === outer.dev)) return true;
    if (dirname(at) === at) return false;
  }
}

async function persistNames(folder: string): Promise<void> {
  if (process.platform === "win32") return; // which flushes no folder
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}

async function persistFile(path: string, data: Parameters<typeof writeFile>[1]): Promise<void> {
  try {
    const file = await open(path, "w");
    await writeFile(file, data)
      .then(() => file.sync())
      .finally(() => file.close());
  } catch (error) {
    throw new Refusal(`Cannot write ${path} (${messageOf(error)}).`);
  }
}

export class Destination {
  readonly folder: string;
  /** The engine locks it. Only `create` and `tidy` change anything without that lock. */
  readonly unfinished: string;
  private readonly existed: boolean;

  constructor(
    private readonly given: string,
    sources: readonly string[],
  ) {
    this.existed = existsSync(given);
    this.folder = this.existed ? realpathSync(given) : resolve(given);
    this.unfinished = join(this.folder, UNFINISHED);
    this.requireVacant();
    const source = sources.find((each) => isWithin(this.unfinished, each) || isWithin(each, this.folder));
    if (source)
      throw new Refusal(`${given} and the source ${source} lie one inside the other. Choose an --out apart from it.`);
  }

  private get journal(): ReturnType<typeof readJournal> {
    return readJournal(join(this.unfinished, JOURNAL));
  }

  /** The files are whole, and only have to move. */
  get isComplete(): boolean {
    const { journal } = this;
    return typeof journal === "object" && journal.complete;
  }

  private requireVacant(): void {
    if (!existsSync(this.folder) || this.isComplete) return;
    const isFolder = statSync(this.folder).isDirectory();
    if (!isFolder || readdirSync(this.folder).some((name) => name !== UNFINISHED && !LITTER.includes(name)))
      throw new Refusal(`${this.given} already exists and is not an empty folder. Choose another --out, or remove it.`);
  }

  private outputNames(): string[] {
    return readdirSync(this.unfinished).filter((name) => !name.startsWith("."));
  }

  requireRoom(bytes: number): void {
    requireFreeDisk(nearestExisting(this.folder), this.given, bytes, ", or make room");
  }

  create(): void {
    makeFolder(this.unfinished);
  }

  /** How many bytes an earlier run of this job flushed. */
  flushedFor(job: Job, restart: boolean): number {
    // Another conversion may have finished while this one waited for the lock.
    this.requireVacant();
    const { journal, isComplete } = this;
    if (!isComplete && (restart || this.outputNames().length === 0)) return 0;
    const obstacle = typeof journal === "string" ? `its journal is ${journal}` : difference(journal.job, job);
    if (typeof journal === "object" && (!obstacle || journal.flushed === 0)) return journal.flushed;
    const remedy = isComplete ? "Remove it" : "Pass --restart to discard it";
    throw new Refusal(
      `${this.given} holds an unfinished conversion, but ${obstacle}. ${remedy}, or choose another --out.`,
    );
  }

  /** Those of the flushed bytes that are still there: a file may have been deleted or cut since. */
  intact(files: readonly OutputFile[], flushed: number): number {
    let position = 0;
    for (const { name, bytes } of files) {
      const size = statSync(join(this.unfinished, name), { throwIfNoEntry: false })?.size ?? 0;
      position += Math.min(size, bytes);
      if (size < bytes) break;
    }
    return Math.min(position, flushed);
  }

  /** Drops everything from that position on. */
  cutAt(files: readonly OutputFile[], position: number): void {
    const kept = new Map<string, number>();
    let left = position;
    for (const { name, bytes } of files) {
      if (left > 0) kept.set(name, Math.min(left, bytes));
      left -= bytes;
    }
    for (const name of this.outputNames()) {
      if (kept.has(name)) truncateSync(join(this.unfinished, name), kept.get(name));
      else rmSync(join(this.unfinished, name));
    }
  }

  async record(journal: Journal): Promise<void> {
    const path = join(this.unfinished, JOURNAL);
    await persistFile(`${path}.new`, JSON.stringify(journal));
    rename(`${path}.new`, path);
    await persistNames(this.unfinished);
  }

  async copyIn(paths: readonly string[]): Promise<void> {
    for (const path of paths) await persistFile(join(this.unfinished, basename(path)), createReadStream(path));
  }

  /** config.json moves last: without it, nothing takes the folder for a model. */
  async publish(): Promise<void> {
    const names = this.outputNames();
    for (const last of [false, true]) {
      for (const name of names.filter((name) => (name === "config.json") === last))
        rename(join(this.unfinished, name), join(this.folder, name));
      await persistNames(this.folder);
    }
    rmSync(join(this.unfinished, JOURNAL));
  }

  /** Removes the folders that this run made, if they are empty. */
  tidy(): void {
    try {
      rmdirSync(this.unfinished);
      if (!this.existed) rmdirSync(this.folder);
    } catch {
      // They hold a model, or work to resume.
    }
  }
}
