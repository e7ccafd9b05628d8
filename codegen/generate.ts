import { readdirSync, rmdirSync, rmSync, unlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { writeAtomically } from "../launcher/files.ts";
import { referencesOf } from "./check/oracles.ts";
import { emit, type Output } from "./emit/index.ts";
import { formatScripts } from "./format.ts";
import type { Family } from "./model.ts";
import { digest, filesUnder, kindOf, readSource } from "./tree.ts";

export const MANIFEST = "generated/manifest.json";

/** Digests by path. They let the drift check name the source that changed, and tell it from an edited output. */
export interface Manifest {
  readonly inputs: Readonly<Record<string, string>>;
  readonly outputs: Readonly<Record<string, string>>;
}

function digests(files: Iterable<readonly [string, string]>): Record<string, string> {
  return Object.fromEntries(
    [...files].sort(([a], [b]) => (a < b ? -1 : 1)).map(([path, text]) => [path, digest(text)]),
  );
}

/** What generated/ should hold, by path from the root. It writes nothing there. */
export function render(root: string, families: readonly Family[]): Output {
  const sources = ["families", "codegen/blocks", "templates"].flatMap((folder) => filesUnder(root, folder));
  const inputs = sources
    .filter((path) => /\/[^./][^/]*\.(ts|hbs|jinja)$/.test(path))
    .map((path) => [path, readSource(root, path)] as const);
  const templates = inputs.flatMap(([path, text]) =>
    path.endsWith(".hbs") ? [[path.slice("templates/".length, -4), text] as const] : [],
  );
  const emitted = emit(families, new Map(templates), new Map(families.map(({ id }) => [id, referencesOf(root, id)])));
  formatScripts(root, emitted);
  const output: Output = new Map([...emitted].map(([path, text]) => [`generated/${path}`, text]));
  const manifest: Manifest = { inputs: digests(inputs), outputs: digests(output) };
  return output.set(MANIFEST, `${JSON.stringify(manifest, null, 2)}\n`);
}

export interface Changes {
  readonly written: string[];
  readonly removed: string[];
}

/** Makes generated/ hold exactly this output. Unchanged files keep their times, so that builds stay incremental. */
export function write(root: string, output: Output): Changes {
  const removed = filesUnder(root, "generated").filter((path) => !output.has(path));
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
