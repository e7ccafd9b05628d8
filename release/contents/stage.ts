// Lays out one archive's folder, all but its manifest.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { launcherProgram } from "../../launcher/cli.ts";
import { completionScripts } from "../../launcher/completions/index.ts";
import { Refusal } from "../../launcher/errors.ts";
import { executableName } from "../../launcher/families.ts";
import type { Platform } from "../../launcher/family-table.ts";
import { makeFolder } from "../../launcher/files.ts";
import { workspaceHost } from "../../workspace/host.ts";
import { BUNDLE_PATH } from "./bundle.ts";
import { type Component, thirdPartyLicences } from "./licences.ts";
import { modeOf } from "./modes.ts";
import { oracleFiles } from "./oracles.ts";
import type { Contents } from "./prepare.ts";
import { readme } from "./readme.ts";
import { linkedRuntimes } from "./runtimes.ts";
import { sbom } from "./sbom.ts";
import { startScripts } from "./scripts.ts";

/** The part of an archive's plan that decides its contents. */
export interface ArchiveContents {
  readonly target: Platform;
  readonly compiler: { readonly name: "zig" | "host"; readonly version: string };
  readonly engines: readonly { readonly id: string; readonly binary: string }[];
  readonly smoke: readonly { readonly name: string; readonly isa?: string | undefined }[];
}

function engineFiles(
  { target, engines }: ArchiveContents,
  enginePaths: Readonly<Record<string, string>>,
): Map<string, Uint8Array> {
  return new Map(
    engines.map(({ id, binary }) => {
      const path = enginePaths[id];
      if (path === undefined || !existsSync(path))
        throw new Refusal(`The ${target} engine of ${id} is missing. Build it: coli build --target ${target}`);
      return [`libexec/${executableName(binary, target)}`, readFileSync(path)];
    }),
  );
}

function runtimesOf({ target, compiler }: ArchiveContents, zigLib: string | undefined): Component[] {
  if (compiler.name !== "zig") return [];
  if (zigLib === undefined) throw new Error("An archive built with zig needs zig's lib folder, for its licences.");
  return linkedRuntimes(target, compiler.version, zigLib);
}

/** `enginePaths` are by family id. */
export function stage(
  { root, version, bundle, licence, licenceText }: Contents,
  folder: string,
  archive: ArchiveContents,
  enginePaths: Readonly<Record<string, string>>,
  zigLib: string | undefined,
): void {
  const { target, compiler } = archive;
  const ids = archive.engines.map(({ id }) => id);
  const engines = engineFiles(archive, enginePaths);
  const runtimes = runtimesOf(archive, zigLib);
  const completions = Object.entries(completionScripts(launcherProgram(workspaceHost(root)), ids));
  const files: Record<string, string | Uint8Array> = {
    ...startScripts(target),
    [BUNDLE_PATH]: bundle.code,
    ...Object.fromEntries(engines),
    ...Object.fromEntries(ids.flatMap((id) => oracleFiles(root, id))),
    ...Object.fromEntries(completions.map(([name, script]) => [`share/completions/${name}`, script])),
    "README.txt": readme(version, target),
    LICENSE: licenceText,
    "THIRD-PARTY-LICENSES.txt": thirdPartyLicences(bundle.packages, runtimes),
    "sbom.cdx.json": sbom({ version, licence, target, compiler, bundle, engines, runtimes }),
  };
  for (const [path, data] of Object.entries(files)) {
    makeFolder(dirname(join(folder, path)));
    writeFileSync(join(folder, path), data, { mode: modeOf(path) });
  }
}
