// Measurements that are kept between runs, in the user's cache folder. Losing one costs only the time to measure again.
import { existsSync, statfsSync, statSync } from "node:fs";
import { availableParallelism, cpus, homedir, totalmem } from "node:os";
import { join } from "node:path";
import type { z } from "zod";
import { messageOf } from "../errors.ts";
import { readText, writeAtomically } from "../files.ts";
import { absolutePath } from "../hub/environment.ts";
import { log } from "../output.ts";
import { sha256 } from "../sha256.ts";

const VERSION = 1;

/** What was measured, and on what. */
export type Subject = Readonly<Record<string, unknown>> & { readonly kind: string };

/** Machines may share a home folder, and the variables choose another engine. */
function machine(): string {
  const { COLI_ISA, COLI_RUNNER, COLI_TARGET, COLI_SANITIZE } = process.env;
  const hardware = [
    process.platform,
    cpus()[0]?.model.trim(),
    availableParallelism(),
    Math.round(totalmem() / 2 ** 30),
  ];
  return [...hardware, COLI_ISA, COLI_RUNNER, COLI_TARGET, COLI_SANITIZE].filter(Boolean).join(", ");
}

export function cacheFolder(): string {
  const { COLI_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  return absolutePath(COLI_CACHE_DIR || join(XDG_CACHE_HOME || join(homedir(), ".cache"), "coli"));
}

/** Another drive may get the same number, so its size counts too. */
export function driveOf(path: string): string {
  return `${statSync(path).dev}:${statfsSync(path).blocks}`;
}

export class Saved<Value> {
  readonly path: string;
  private readonly key: Subject;

  constructor(
    subject: Subject,
    private readonly schema: z.ZodType<Value>,
  ) {
    this.key = { ...subject, machine: machine() };
    this.path = join(cacheFolder(), `${subject.kind}-${sha256(JSON.stringify(this.key)).slice(0, 16)}.json`);
  }

  /** A file that can't be used is reported and left out. */
  read(): Value | undefined {
    if (!existsSync(this.path)) return undefined;
    let cause = "it is damaged";
    try {
      const { version, key, value } = JSON.parse(readText(this.path));
      if (version > VERSION) cause = "a newer coli wrote it";
      else if (key && JSON.stringify(key) !== JSON.stringify(this.key)) cause = "it is of another model or machine";
      else if (key && version === VERSION) return this.schema.parse(value);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).syscall) cause = messageOf(error);
    }
    log(`Ignoring ${this.path}: ${cause}. Measuring again replaces it.`);
    return undefined;
  }

  /** False, with a remark, where it can't be written. */
  write(value: Value): boolean {
    try {
      const file = { version: VERSION, key: this.key, date: new Date().toISOString(), value };
      writeAtomically(this.path, `${JSON.stringify(file, null, 2)}\n`);
      return true;
    } catch (error) {
      log(`Cannot save ${this.path} (${messageOf(error)}). Set COLI_CACHE_DIR to a folder that can be written.`);
      return false;
    }
  }
}
