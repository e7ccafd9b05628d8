// Reading the workspace. Paths are from its root, with forward slashes on every platform.
import { createHash } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../launcher/files.ts";

const LITTER = new Set([".DS_Store", "Thumbs.db", "node_modules"]);

export function filesUnder(root: string, folder: string): string[] {
  if (!existsSync(join(root, folder))) return [];
  const entries = readdirSync(join(root, folder), { withFileTypes: true }).filter(({ name }) => !LITTER.has(name));
  return entries
    .flatMap((entry) =>
      entry.isDirectory() ? filesUnder(root, `${folder}/${entry.name}`) : [`${folder}/${entry.name}`],
    )
    .sort();
}

/** A checkout with CRLF line ends is the same source. */
export function readSource(root: string, path: string): string {
  return readText(join(root, path)).replaceAll("\r\n", "\n");
}

export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
