import { readdirSync, readFileSync, statSync } from "node:fs";
import { join, sep } from "node:path";
import { familySummary } from "../../launcher/families.ts";
import { writeAtomically } from "../../launcher/files.ts";
import { sha256 } from "../../launcher/sha256.ts";
import type { Contents } from "./prepare.ts";
import type { ArchiveContents } from "./stage.ts";

const MANIFEST = "manifest.json";

/** Comes last, since it has the digest of every other file. `binaries` are the audit's facts, by path. */
export function writeManifest(
  { version, families }: Contents,
  folder: string,
  { target, compiler, engines, smoke }: ArchiveContents,
  binaries: Readonly<Record<string, unknown>>,
): void {
  const paths = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .map((path) => path.replaceAll(sep, "/"))
    .filter((path) => path !== MANIFEST && statSync(join(folder, path)).isFile())
    .sort();
  const manifest = {
    name: "coli",
    version,
    target,
    compiler: { name: compiler.name, version: compiler.version },
    families: families.filter(({ id }) => engines.some((engine) => engine.id === id)).map(familySummary),
    files: Object.fromEntries(paths.map((path) => [path, sha256(readFileSync(join(folder, path)))])),
    binaries: Object.fromEntries(Object.entries(binaries).sort(([first], [second]) => (first < second ? -1 : 1))),
    // Written ahead of the runs, which need the packed archive. It is released only if they all pass.
    verification: { status: smoke.length > 0 ? "ran" : "audited", runs: smoke.map(({ name, isa }) => ({ name, isa })) },
  };
  writeAtomically(join(folder, MANIFEST), `${JSON.stringify(manifest, null, 2)}\n`);
}
