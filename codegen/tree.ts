// Reading the workspace. Paths are from its root, with forward slashes on every platform.
import { createHash } from "node:crypto";
import { lstatSync, readdirSync, rmdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { readText } from "../launcher/files.ts";

/** What file browsers, npm, Emacs and Vim leave beside the sources. */
const LITTER = /^(\.DS_Store|Thumbs\.db|node_modules|\.#.*|\..*\.sw[a-p]|.*~)$/;

/** Links are followed. */
export function kindOf(root: string, path: string): "file" | "folder" | undefined {
  try {
    const stats = statSync(join(root, path));
    return stats.isDirectory() ? "folder" : stats.isFile() ? "file" : undefined;
  } catch {
    return undefined;
  }
}

export function filesUnder(root: string, folder: string): string[] {
  if (kindOf(root, folder) !== "folder") return [];
  const entries = readdirSync(join(root, folder), { withFileTypes: true }).filter(({ name }) => !LITTER.test(name));
  return entries
    .flatMap((entry) =>
      entry.isDirectory() ? filesUnder(root, `${folder}/${entry.name}`) : [`${folder}/${entry.name}`],
    )
    .sort();
}

/** Removes the folder, then its parents below the root, as long as they are empty. */
export function removeEmptyFolders(root: string, folder: string): void {
  if (folder === "." || kindOf(root, folder) !== "folder" || readdirSync(join(root, folder)).length > 0) return;
  if (lstatSync(join(root, folder)).isSymbolicLink()) return;
  rmdirSync(join(root, folder));
  removeEmptyFolders(root, dirname(folder));
}

/** A checkout with CRLF line ends is the same source. */
export function readSource(root: string, path: string): string {
  return readText(join(root, path)).replaceAll("\r\n", "\n");
}

export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
