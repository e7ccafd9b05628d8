import { copyFileSync, existsSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isRecord, readJsonObject, readText, rename, writeAtomically } from "../files.ts";
import { TOKENIZER_FORMS } from "../text/tokenizer-forms.ts";
import { cacheFolder } from "./environment.ts";
import { CONFIG, companionFiles, INDEX, type Need, SINGLE_WEIGHTS, settingsFiles, weightFiles } from "./selection.ts";

/** `runnable` has the config and the weights, but the repository may have more that we would read. */
export type Completeness = "complete" | "runnable" | "partial";

export const COMMIT = /^[0-9a-f]{40,64}$/;

/** One model's folder in the cache, in the layout of Python's huggingface_hub. */
export class ModelCache {
  readonly folder: string;
  readonly blobs: string;
  readonly locks: string;

  constructor(id: string) {
    const name = `models--${id.replace("/", "--")}`;
    this.folder = join(cacheFolder(), name);
    this.blobs = join(this.folder, "blobs");
    this.locks = join(cacheFolder(), ".locks", name);
  }

  snapshot(commit: string): string {
    return join(this.folder, "snapshots", commit);
  }

  mainCommit(): string | undefined {
    const ref = join(this.folder, "refs", "main");
    return existsSync(ref) ? COMMIT.exec(readText(ref).trim())?.[0] : undefined;
  }

  setMainCommit(commit: string): void {
    writeAtomically(join(this.folder, "refs", "main"), commit);
  }

  /** False for a link whose blob was deleted. */
  has(commit: string, name: string): boolean {
    return existsSync(join(this.snapshot(commit), name));
  }

  /** `shared` says that another name will be linked to the same blob. */
  link(commit: string, name: string, blob: string, shared: boolean): void {
    const path = join(this.snapshot(commit), name);
    const target = join(this.blobs, blob);
    mkdirSync(dirname(path), { recursive: true });
    // Renaming replaces a dangling link, or one that another process has just made.
    const temporary = `${target}.${process.pid}.link`;
    try {
      symlinkSync(relative(dirname(path), target), temporary, "file");
    } catch (error) {
      // Windows without developer mode, and exFAT drives, have no links. Python moves the blob there too.
      if (!["EPERM", "ENOTSUP", "ENOSYS", "EISDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
      (shared ? copyFileSync : rename)(target, temporary);
    }
    rename(temporary, path);
  }

  /** Records that the repository lacks these, which `completeness` looks for. */
  markAbsent(commit: string, names: string[]): void {
    for (const name of names) writeAtomically(this.absenceMark(commit, name), "");
  }

  completeness(commit: string, need: Need, companions: string[]): Completeness {
    const state = this.completenessOfModel(commit, need);
    return state === "complete" && !companions.every((name) => this.isSettled(commit, name)) ? "runnable" : state;
  }

  /** Whether a companion is here, or is known not to be in the repository. */
  private isSettled(commit: string, companion: string): boolean {
    const listed = this.listing(commit);
    if (listed) return companionFiles(listed, companion).every((name) => this.has(commit, name));
    return this.has(commit, companion) || existsSync(this.absenceMark(commit, companion));
  }

  private completenessOfModel(commit: string, need: Need): Completeness {
    if (!this.has(commit, CONFIG)) return "partial";
    if (need === "config") return "complete";
    const has = (name: string): boolean => this.has(commit, name);
    const listed = this.listing(commit);
    const names = listed ?? readdirSync(this.snapshot(commit));
    const settings = settingsFiles(names);
    if (settings.includes(INDEX) && !has(INDEX)) return "partial";
    const weights = weightFiles(names, join(this.snapshot(commit), INDEX));
    if (weights.length === 0 || !weights.every(has)) return "partial";
    if (!settings.every(has)) return "runnable";
    if (listed) return "complete";
    const isAbsent = (name: string): boolean => existsSync(this.absenceMark(commit, name));
    const tokenizer = TOKENIZER_FORMS.find((form) => !form.some(isAbsent)) ?? [];
    if (has(SINGLE_WEIGHTS) || has(INDEX) || isAbsent(INDEX)) return tokenizer.every(has) ? "complete" : "runnable";
    // Without an index, only their names can tell that shards are missing.
    const declared = weights.map((name) => Number(/-of-(\d+)\.safetensors$/.exec(name)?.[1] ?? 0));
    return weights.length < Math.max(...declared) ? "partial" : "runnable";
  }

  private absenceMark(commit: string, name: string): string {
    return join(this.folder, ".no_exist", commit, name);
  }

  /** The repository's files, where Python has saved them. Saving them ourselves would make it insist on them all. */
  private listing(commit: string): string[] | undefined {
    const path = join(this.folder, "trees", `${commit}.json`);
    const files = existsSync(path) ? readJsonObject(path).files : undefined;
    return isRecord(files) ? Object.keys(files) : undefined;
  }
}
