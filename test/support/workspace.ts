// Copies of the workspace, for tests that change it.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, relative } from "node:path";
import { afterAll, expect } from "vitest";
import { generate } from "../../codegen/generate.ts";
import { loadFamilies } from "../../codegen/load.ts";
import { ROOT } from "./commands.ts";

const LEFT_OUT = new Set([".git", "node_modules", "build", "dist", "types", "test", "bench"]);

export const ZIG = ["zig", "python-zig"];

export function copyWorkspace(parent: string, from = ROOT): string {
  const root = fs.mkdtempSync(join(parent, "work space-"));
  for (const name of fs.readdirSync(from).filter((name) => !LEFT_OUT.has(name)))
    fs.cpSync(join(from, name), join(root, name), { recursive: true });
  fs.symlinkSync(join(ROOT, "node_modules"), join(root, "node_modules"));
  return root;
}

/** A copy with only these families, so that a test costs the same however many there are. */
export async function smallWorkspace(parent: string, ids: readonly string[]): Promise<string> {
  const root = copyWorkspace(parent);
  for (const folder of ["families", "families/oracle"]) {
    for (const name of fs.readdirSync(join(root, folder)))
      if (![...ids, "oracle", "shared"].includes(name.replace(/\.(ts|jinja)$/, ""))) remove(root, `${folder}/${name}`);
  }
  generate(root, await loadFamilies(root));
  return root;
}

/** Every file's digest, and every folder, by path. */
export function treeOf(root: string, folder = root): Record<string, string> {
  const entries = fs.readdirSync(folder, { withFileTypes: true }).flatMap((entry): [string, string][] => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return [[relative(root, path), "folder"], ...Object.entries(treeOf(root, path))];
    return [[relative(root, path), entry.isFile() ? sha256Of(path) : "link"]];
  });
  return Object.fromEntries(entries);
}

export function sha256Of(path: string): string {
  return createHash("sha256").update(fs.readFileSync(path)).digest("hex");
}

export function read(root: string, path: string): string {
  return fs.readFileSync(join(root, path), "utf8");
}

export function put(root: string, path: string, text: string): void {
  fs.mkdirSync(dirname(join(root, path)), { recursive: true });
  fs.writeFileSync(join(root, path), text);
}

export function append(root: string, path: string, text: string): void {
  put(root, path, `${read(root, path)}${text}\n`);
}

export function replace(root: string, path: string, old: string | RegExp, text: string): void {
  expect(read(root, path)).toMatch(old);
  put(root, path, read(root, path).replace(old, text));
}

export function remove(root: string, path: string): void {
  fs.rmSync(join(root, path), { recursive: true });
}

export function isOnPath(name: string): boolean {
  return pathFolders().some((folder) => fs.existsSync(join(folder, name)));
}

function pathFolders(): string[] {
  return (process.env.PATH ?? "").split(delimiter).filter((folder) => fs.existsSync(folder));
}

/** A PATH that has all of this one's programs but the hidden ones. Make can't run from a folder with a space. */
export function pathWithout(hidden: readonly string[]): string {
  const bin = fs.mkdtempSync(join(tmpdir(), "coli-bin-"));
  afterAll(() => fs.rmSync(bin, { recursive: true }));
  const seen = new Set(hidden);
  for (const folder of pathFolders()) {
    for (const name of fs.readdirSync(folder).filter((name) => !seen.has(name))) {
      fs.symlinkSync(join(folder, name), join(bin, name));
      seen.add(name);
    }
  }
  return bin;
}
