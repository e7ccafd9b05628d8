// The modules in families/shared/ that a copy of a built-in descriptor needs beside it in a project.
import { rmSync } from "node:fs";
import { join, posix } from "node:path";
import { writeAtomically } from "../launcher/files.ts";
import { isProject, packageOf } from "../workspace/overlay.ts";
import { filesUnder, kindOf, readSource, removeEmptyFolders } from "./tree.ts";

const RELATIVE_IMPORT = /(\bfrom\s+["'])(\.\.?\/[^"']*?)(?:\.[jt]s)?(["'])/g;

/** TypeScript and esbuild both find NAME.ts by "NAME.js", whereas "NAME.ts" needs a setting in tsconfig.json. */
export function withPortableImports(source: string): string {
  return source.replace(RELATIVE_IMPORT, "$1$2.js$3");
}

/** The files that these import by a relative path, at any depth. */
function importsOf(root: string, files: readonly string[]): string[] {
  const found = new Set(files);
  const imported = new Set<string>();
  for (const file of found) {
    if (kindOf(root, file) !== "file") continue;
    for (const [, , name] of readSource(root, file).matchAll(RELATIVE_IMPORT)) {
      const path = posix.join(posix.dirname(file), `${name}.ts`);
      found.add(path);
      imported.add(path);
    }
  }
  return [...imported];
}

/** A module that the project already has stays as it is. */
export function copyBuiltInImports(root: string, descriptor: string): void {
  for (const path of importsOf(packageOf(root), [descriptor]).filter((path) => !kindOf(root, path)))
    writeAtomically(join(root, path), withPortableImports(readSource(packageOf(root), path)));
}

/** Deletes the copies that nothing imports any more, unless they were edited. */
export function removeUnusedCopies(root: string): void {
  if (!isProject(root)) return;
  const isCopy = (path: string): boolean =>
    path.startsWith("families/shared/") &&
    kindOf(packageOf(root), path) === "file" &&
    readSource(root, path) === withPortableImports(readSource(packageOf(root), path));
  const scripts = filesUnder(root, "families").filter((path) => path.endsWith(".ts"));
  const written = scripts.filter((path) => !isCopy(path));
  const needed = importsOf(root, written);
  for (const path of scripts.filter((path) => !written.includes(path) && !needed.includes(path))) {
    rmSync(join(root, path));
    removeEmptyFolders(root, posix.dirname(path));
  }
}
