import { existsSync, readdirSync, realpathSync, statfsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { Refusal } from "./errors.ts";
import { discardingAfter, makeFolder, rename } from "./files.ts";
import { formatBytes } from "./progress.ts";

/** `existing` is a folder on the disk that `path` will be on. */
export function requireFreeDisk(existing: string, path: string, bytes: number, otherRemedy = ""): void {
  const { bavail, bsize } = statfsSync(existing);
  if (bytes > bavail * bsize) {
    throw new Refusal(
      `${path} needs ${formatBytes(bytes)}, but its disk has ${formatBytes(bavail * bsize)} free. Choose another --out${otherRemedy}.`,
    );
  }
}

/** Fills a folder beside `path` and renames it into place, so `path` is either complete or as it was. */
export async function createFolder(
  path: string,
  bytes: number,
  fill: (folder: string) => void | Promise<void>,
  otherRemedy = "",
): Promise<string> {
  const exists = existsSync(path);
  const target = exists ? realpathSync(path) : resolve(path);
  if (exists && (!statSync(target).isDirectory() || readdirSync(target).length > 0)) {
    throw new Refusal(`${path} already exists and is not an empty folder. Choose another --out, or remove it.`);
  }
  makeFolder(dirname(target));
  requireFreeDisk(dirname(target), path, bytes, otherRemedy);
  const partial = join(dirname(target), `.${basename(target)}.${process.pid}.partial`);
  await discardingAfter(partial, async () => {
    makeFolder(partial);
    await fill(partial);
    if (exists && process.platform === "win32") {
      // Windows renames nothing onto a folder, and can't delete one that is a shell's current folder.
      for (const name of readdirSync(partial)) rename(join(partial, name), join(target, name));
    } else {
      rename(partial, target);
    }
  });
  return target;
}
