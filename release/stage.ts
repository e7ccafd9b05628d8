// Lays out an archive's folder.
import { createHash } from "node:crypto";
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { filesUnder } from "../codegen/tree.ts";
import { familySummary } from "../launcher/families.ts";
import { enginePath } from "../workspace/engines.ts";
import { workspaceHost } from "../workspace/host.ts";
import type { ArchivePlan } from "./plan.ts";

export function sha256(path: string): string {
  return createHash("sha256").update(readFileSync(path)).digest("hex");
}

/** Answers the folders of the packages that went into it. */
async function bundleLauncher(root: string, folder: string, version: string, target: string): Promise<string[]> {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: ["release/archive-main.ts"],
    outfile: join(folder, "lib/coli.cjs"),
    bundle: true,
    minify: true,
    metafile: true,
    platform: "node",
    target: "node20",
    logLevel: "silent",
    define: { ARCHIVE: JSON.stringify({ version, target }) },
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  return [...new Set(packages)].sort();
}

function packageNotices(root: string, packages: readonly string[]): string {
  const notices = packages.map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(root, folder, "package.json"), "utf8"));
    const texts = readdirSync(join(root, folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [
      `${name} ${version} (${license})`,
      ...texts.map((file) => readFileSync(join(root, folder, file), "utf8").trim()),
    ].join("\n\n");
  });
  return `${notices.join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}

export async function stage(root: string, parent: string, version: string, archive: ArchivePlan): Promise<void> {
  const folder = join(parent, archive.folder);
  const packages = await bundleLauncher(root, folder, version, archive.target);
  writeFileSync(join(folder, "THIRD-PARTY-LICENSES.txt"), packageNotices(root, packages));
  cpSync(join(root, "LICENSE"), join(folder, "LICENSE"));
  mkdirSync(join(folder, "bin"));
  writeFileSync(join(folder, "bin/coli"), '#!/usr/bin/env node\nrequire("../lib/coli.cjs");\n');
  // Keeps bin/coli a CommonJS script even where the archive is unpacked inside a project of ES modules.
  writeFileSync(join(folder, "package.json"), '{ "private": true, "type": "commonjs" }\n');
  chmodSync(join(folder, "bin/coli"), 0o755);
  for (const engine of archive.engines) {
    cpSync(enginePath(root, {}, engine), join(folder, "libexec", engine.binary));
    cpSync(join(root, "families/oracle", engine.id), join(folder, "share/oracle", engine.id), {
      recursive: true,
      dereference: true,
    });
  }

  const shipped = (await workspaceHost(root).families()).filter(({ id }) =>
    archive.engines.some((engine) => engine.id === id),
  );
  const files = filesUnder(parent, archive.folder).map((path) => [
    path.slice(archive.folder.length + 1),
    sha256(join(parent, path)),
  ]);
  const manifest = {
    name: "coli",
    version,
    target: archive.target,
    families: shipped.map(familySummary),
    files: Object.fromEntries(files),
  };
  writeFileSync(join(folder, "manifest.json"), `${JSON.stringify(manifest, null, 2)}\n`);
}
