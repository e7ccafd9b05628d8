import { existsSync } from "node:fs";
import { join } from "node:path";
import { writeAtomically } from "../launcher/files.ts";

/** Keeps a folder out of `git status` without a change to the project's own .gitignore. */
export function ignoreInGit(folder: string): void {
  writeAtomically(join(folder, ".gitignore"), "*\n");
}

/** A folder that is already there may hold the project's own files, and is left as it is. */
export function makeIgnoredFolder(folder: string): void {
  if (!existsSync(folder)) ignoreInGit(folder);
}
