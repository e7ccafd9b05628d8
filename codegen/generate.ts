import { readdirSync, rmdirSync, rmSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../launcher/files.ts";
import { referencesOf } from "./check/oracles.ts";
import { emit, type Output } from "./emit/index.ts";
import { formatScripts } from "./format.ts";
import type { Family } from "./model.ts";
import { MANIFEST, type Manifest, requireNoneHandWritten, strayFiles } from "./owned.ts";
import { digest, filesUnder, kindOf, readSource } from "./tree.ts";

function digests(files: Iterable<readonly [string, string]>): Record<string, string> {
  return Object.fromEntries(
    [...files].sort(([a], [b]) => (a < b ? -1 : 1)).map(([path, text]) => [path, digest(text)]),
  );
}

/** Every generated file's text, by path from the root. It writes nothing. */
export function render(root: string, families: readonly Family[]): Output {
  const sources = ["families", "codegen/blocks", "templates"].flatMap((folder) => filesUnder(root, folder));
  const inputs = sources
    .filter((path) => /\/[^./][^/]*\.(ts|hbs|jinja)$/.test(path))
    .map((path) => [path, readSource(root, path)] as const);
  const templates = inputs.flatMap(([path, text]) =>
    path.endsWith(".hbs") ? [[path.slice("templates/".length, -4), text] as const] : [],
  );
  const output = emit(families, new Map(templates), new Map(families.map(({ id }) => [id, referencesOf(root, id)])));
  requireNoneHandWritten(root, output);
  formatScripts(root, output);
  const manifest: Manifest = { inputs: digests(inputs), outputs: digests(output) };
  return output.set(MANIFEST, `${JSON.stringify(manifest, null, 2)}\n`);
}

export interface Changes {
  readonly written: string[];
  readonly removed: string[];
}

/** Makes the generated files exactly this output. Unchanged files keep their times, so that builds stay incremental. */
export function write(root: string, output: Output): Changes {
  const removed = strayFiles(root, output);
  for (const path of removed) {
    unlinkSync(join(root, path));
    for (let folder = dirname(path); readdirSync(join(root, folder)).length === 0; folder = dirname(folder))
      rmdirSync(join(root, folder));
  }
  const written = [...output.keys()].filter(
    (path) => kindOf(root, path) !== "file" || readSource(root, path) !== output.get(path),
  );
  for (const path of written) {
    if (kindOf(root, path) === "folder") rmSync(join(root, path), { recursive: true });
    writeAtomically(join(root, path), output.get(path) as string);
  }
  return { written, removed };
}

export function generate(root: string, families: readonly Family[]): Changes {
  return write(root, render(root, families));
}
