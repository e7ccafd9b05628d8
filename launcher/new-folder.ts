import { existsSync, readdirSync, realpathSync, statfsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { Refusal } from "./errors.ts";
import { discardingAfter, makeFolder, rename } from "./files.ts";
import { formatBytes } from "./progress.ts";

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
  const { bavail, bsize } = statfsSync(dirname(target));
  if (bytes > bavail * bsize) {
    throw new Refusal(
      `${path} needs ${formatBytes(bytes)}, but its disk has ${formatBytes(bavail * bsize)} free. Choose another --out${otherRemedy}.`,
    );
  }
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
