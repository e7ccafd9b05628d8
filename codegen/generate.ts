import { rmSync, unlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { writeAtomically } from "../launcher/files.ts";
import {
  BLOCKS,
  DISPATCH,
  isBuiltIn,
  isProject,
  MANIFEST,
  PACKAGE_INPUT,
  packageDigest,
  packageOf,
} from "../workspace/overlay.ts";
import { withPortableImports } from "./built-in-imports.ts";
import { referencesOf } from "./check/oracles.ts";
import { emit, type Output } from "./emit/index.ts";
import { formatScripts } from "./format.ts";
import type { Family } from "./model.ts";
import { type Manifest, requireNoneHandWritten, strayFiles } from "./owned.ts";
import { blockReferences } from "./reference/blocks.ts";
import { digest, filesUnder, kindOf, readSource, removeEmptyFolders } from "./tree.ts";

function digests(files: Iterable<readonly [string, string]>): Record<string, string> {
  return Object.fromEntries(
    [...files].sort(([a], [b]) => (a < b ? -1 : 1)).map(([path, text]) => [path, digest(text)]),
  );
}

function sourcesUnder(root: string, folder: string): [string, string][] {
  return filesUnder(root, folder)
    .filter((path) => /\/[^./][^/]*\.(ts|hbs|jinja)$/.test(path))
    .map((path) => [path, readSource(root, path)]);
}

/** What depends on a project's families. The rest is the same for everyone, and is used from the package. */
const PER_PROJECT = /^generated\/(launcher\/|release\/|docs\/|native\/engines\.cmake)|\/(model\.[ch]|forward\.c)$/;

function projectPart(output: Output): Output {
  const part = new Map([...output].filter(([path]) => PER_PROJECT.test(path)));
  return part.set(DISPATCH, withPortableImports(output.get(DISPATCH) as string));
}

/** Every generated file's text, by path from the root. It writes nothing. A project has none for built-in families. */
export function render(root: string, all: readonly Family[]): Output {
  const project = isProject(root);
  const families = all.filter(({ id }) => !isBuiltIn(root, id));
  if (project && families.length === 0) return new Map();
  const templateFiles = sourcesUnder(packageOf(root), "templates");
  const templates = new Map(
    templateFiles.flatMap(([path, text]) =>
      path.endsWith(".hbs") ? [[path.slice("templates/".length, -4), text] as const] : [],
    ),
  );
  if (project) templates.set("families-note.md", "");
  const blockFiles = sourcesUnder(root, BLOCKS);
  const moduleOf = (path: string): string => (project ? `../${path}` : `coli/blocks/${basename(path, ".ts")}`);
  const blocks = blockReferences(new Map(blockFiles.map(([path, text]) => [moduleOf(path), text])));
  const whole = emit(families, templates, new Map(families.map(({ id }) => [id, referencesOf(root, id)])), blocks);
  const output = project ? projectPart(whole) : whole;
  requireNoneHandWritten(root, output);
  formatScripts(output);
  const inputs = [...sourcesUnder(root, "families"), ...blockFiles, ...(project ? [] : templateFiles)];
  const manifest: Manifest = { inputs: digests(inputs), outputs: digests(output) };
  if (project) manifest.inputs[PACKAGE_INPUT] = packageDigest();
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
    removeEmptyFolders(root, dirname(path));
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
